# The arguments are the leaders of the sessions to end. A line of input adds one ("+ PID") or removes one ("- PID").
leaders=" $* "
while read -r sign pid; do
    case $sign$leaders in
    +*) leaders="$leaders$pid " ;;
    *" $pid "*) leaders="${leaders%% "$pid" *} ${leaders#* "$pid" }" ;;
    esac
done

# The input has closed, so Cairn has died. Fails if there is no process left to signal.
send() {
    signal=$1 groups=$leaders status=1
    # Programs such as `timeout` make process groups of their own. Linux tells which session those are in.
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        set -- ${line##*) }
        case $leaders in *" $4 "*)
            case $groups in *" $3 "*) ;; *) groups="$groups$3 " ;; esac
        esac
    done
    for group in $groups; do
        kill -s "$signal" -- "-$group" && status=0
    done
    return $status
}

# A stopped process acts on SIGTERM only once it runs again.
send TERM && send CONT && sleep 1 && send KILL
