use cairn_protocol::PermissionAction::{self, Allow, Ask, Deny};
use cairn_protocol::PermissionRule;
use cairn_tools::Toolbox;
use cairn_tools::permission::{Policy, Verdict, judge};
use cairn_workspace::process::Shell;
use serde_json::json;

use super::World;

type Rule = (&'static str, &'static str, PermissionAction);

const DEFAULTS: [Rule; 3] = [("*", "*", Allow), ("external_directory", "*", Ask), ("read", "*.env", Ask)];
const NO_TOUCH: &[Rule] = &[("bash", "touch *", Deny)];

async fn answer(world: &World, rules: &[Rule], command: &str) -> PermissionAction {
    let rules =
        DEFAULTS.iter().chain(rules).map(|(name, pattern, action)| PermissionRule::new(*name, *pattern, *action));
    let policy = Policy::new(rules.collect());
    let needs = world.prepare(command).await.needs;
    let actions = needs.iter().map(|need| match judge(&policy, need) {
        Verdict::Allow => Allow,
        Verdict::Ask => Ask,
        Verdict::Deny { .. } => Deny,
    });
    actions.max().unwrap()
}

/// `table` has a command on each line, in which `␤` is a line break.
fn commands(table: &str) -> impl Iterator<Item = String> {
    table.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| line.replace('␤', "\n"))
}

async fn expect(rules: &[Rule], expected: PermissionAction, table: &str) {
    let (world, mut wrong) = (World::new(), Vec::new());
    for command in commands(table) {
        let action = answer(&world, rules, &command).await;
        if action != expected {
            wrong.push(format!("{action:?}: {command:?}"));
        }
    }
    assert!(wrong.is_empty(), "expected {expected:?}:\n{}", wrong.join("\n"));
}

#[tokio::test]
async fn ordinary_work_asks_nothing() {
    let table = r#"
        cargo test --workspace 2>&1 | tail -n 20
        sed -n '/x/p' a.txt; sed -i '' -e '/x/d' a.txt; awk -F / '/x/ { print $1 }' a.txt; cut -d / -f 1 a.txt
        grep /foo a.txt; grep -rn -A 3 /etc/ .; rg -g '*.rs' /api; echo /etc; find . -path /x
        /usr/bin/env ls >/dev/null 2>&1 </dev/zero
        cd sub && cat ../a.txt
        mkdir -p new/{a,b} && cd new && cat ../a.txt
        (cd sub; ls ..); cat sub/*.txt
        git commit -m "/etc: $(cat <<'END'␤Fix `x` $(y)␤END␤)"
        cat > made.txt <<END␤$HOME␤END
        for f in a.txt b.txt; do echo gone > $f; cat "$f"; done
        echo ran >> runs.txt; echo $$ > /tmp/job.pid; exec sleep 300
        sh -c 'trap "" TERM; sleep 300 & echo $! > /tmp/job.pid; wait' > /dev/null 2>&1; echo never
        for i in $(seq 15); do [ -e open ] && break; sleep 0.2; done; echo $((40 + 2))
        python3 /usr/lib/tool.py /api/users
        $PYTHON x.py; echo (
    "#;
    expect(&[], Allow, table).await;
}

#[tokio::test]
async fn a_temporary_file_beside_the_home_folder_asks_nothing_and_one_inside_it_does() {
    let mut world = World::new();
    let temporary = world.path("../..").canonicalize().unwrap();
    world.context.environment = world.context.environment.clone().with_var("TMPDIR", &temporary);
    for (file, expected) in [("job.pid", Allow), ("home/job.pid", Ask)] {
        let command = format!("echo $$ > {}; exec sleep 300", temporary.join(file).display());
        assert_eq!(answer(&world, &[], &command).await, expected, "{command}");
    }
}

#[tokio::test]
async fn an_allowed_command_carries_no_other() {
    let rules = &[("bash", "*", Ask), ("bash", "git log *", Allow)];
    expect(rules, Allow, "git log\n git log -3 $rev | git log\n CI=1 git 'log'\n git log # ; touch x").await;
    let table = r#"
        git log; touch x
        git log && touch x
        git log | touch x
        git log␤touch x
        git log $(touch x)
        git log "`touch x`"
        git log <(touch x)
        git log <<END␤$(touch x)␤END
        git log <<END␤`touch x`␤END
        git log \ #; touch x
        git logs
        ./git log
        git $sub
        PATH=. git log
        GIT_EXTERNAL_DIFF=./x git log
    "#;
    expect(rules, Ask, table).await;
    expect(&[("bash", "git *", Ask)], Ask, "CI=1 git commit\n env CI=1 git commit\n /usr/bin/git").await;
}

#[tokio::test]
async fn a_denied_command_stays_denied_in_any_spelling() {
    let table = r#"
        FOO=1 touch x
        a=$(touch x)
        export a=$(touch x)
        echo ${a:-$(touch x)}
        "to"'uch' x
        \t\ouch x
        tou\␤ch x
        $'touch' x
        /usr/bin/touch x
        f() { touch x; }
        if true; then (touch x); fi
        case a in a) touch x;; esac
        cat <<END | touch x␤END
        cat <<END && touch x␤END
        >/dev/null touch x
        sh -c 'touch x'
        bash -eo pipefail -lc "true; touch x"
        env -i -u A B=1 touch x
        env -S 'touch x'
        echo x | xargs -n 1 touch
        xargs -I % touch %
        sudo -u root touch x
        timeout -s KILL 5 nice -n 3 nohup touch x
        eval 'touch x'
        find . -name a -exec true \; -exec touch {} +
        command touch x
        exec touch x
        time touch x
        trap 'touch x' EXIT
        watch -n 1 touch x
    "#;
    expect(NO_TOUCH, Deny, table).await;
    let table = r#"
        true && echo touch > allowed
        echo 'touch x' "$PATH" '$(touch x)' "\$(touch x)"
        cat <<'END'␤$(touch x)␤END
        command -v touch
        export A=$B; ls $A; [[ -n $A && -e b ]]; echo "${A%.txt}"
        bash script.sh; find . -exec ls {} \; | xargs wc
    "#;
    expect(NO_TOUCH, Allow, table).await;
    let no_push = &[("bash", "git push *", Deny)];
    expect(no_push, Deny, "git >/dev/null push\n true && git 2>&1 push\n git -C sub push\n git  \"push\"").await;
    expect(no_push, Ask, "git $what\n echo push | xargs git").await;
}

#[tokio::test]
async fn what_cannot_be_known_asks_if_a_rule_could_deny_it() {
    let table = r#"
        echo (
        $program x
        {touch,x}
        /usr/bin/tou?h x
        $'\x74ouch' x
        eval "$code"
        sh -c "$code"
        echo 'touch x' | sh
        source <(echo touch x)
        timeout $both x
        alias t=touch
        time { touch x; }
        a=t\␤rue touch x
        cat <<E␤$\␤(touch x)␤E
        echo ${a:-<(touch x)}
        a='b[$(touch x)]'; echo $((a))
    "#;
    expect(NO_TOUCH, Ask, table).await;
    expect(&[], Allow, table).await;
    expect(&[("external_directory", "*", Deny)], Ask, "cat $file\n echo > \"$file\"\n cd $x && rm y\n echo (").await;
    expect(&[("read", "*.env", Deny)], Ask, "cat $file\n ls -a | xargs cat\n cat .en{v,}").await;

    let mut world = World::new();
    world.context.shell = Shell::choose(Some("fish"), &world.context.environment);
    assert_eq!(answer(&world, NO_TOUCH, "true; and touch x").await, Ask);
}

#[tokio::test]
async fn the_next_line_is_never_taken_for_the_target_of_a_redirection() {
    expect(NO_TOUCH, Ask, ">␤touch x\n <a <& ␤touch x\n <<<␤touch x\n cat <<<␤touch\n ls 2>␤touch").await;
    expect(NO_TOUCH, Allow, "ls > \\␤made\n cat <<< 'a␤b'").await;
}

#[tokio::test]
async fn an_odd_value_or_target_hides_no_command() {
    let table = r#"
        a=$ touch x
        a=$␤touch x
        a=b$ touch x
        a=$ "touch" x
        export a=$␤touch x
        >a >$␤touch x
        a=[\b touch x
        a={=b$5 touch x
        a=#b[#c touch x
        a=`true`\b touch x
        a=$b$c$\2+ touch x
        >[\b touch x
    "#;
    let world = World::new();
    for command in commands(table) {
        assert_ne!(answer(&world, NO_TOUCH, &command).await, Allow, "{command}");
        assert!(!world.prepare(&command).await.is_read_only, "{command}");
    }
    expect(NO_TOUCH, Allow, "echo \"$ touch x\" \"a $b\"\n grep a$ a.txt\n cat <<E␤$ touch x␤E").await;
}

#[tokio::test]
async fn outside_paths_are_judged_where_they_really_lead() {
    let table = r#"
        echo x > ../private/new
        head -n 1 ../private/key
        wc < ~/private/key
        cat "$HOME/private/key"
        cat out/key
        cat o*/k*
        echo x >> out/new
        cat out/../private/key
        cat ../private/$name
        grep -f ../private/key a.txt
        grep -e x ../private/key
        cp a.txt --target-directory=../private
        cd .. && ls
        cd
        cd sub && cat ../../private/key
        (cd sub); cat ../private/key
        false && cd sub; cat ../private/key
        cd gone; cat ../private/key
        sudo sh -c 'cat /etc/passwd'
        env -C .. ls
        git -C ../private status
        find / -name x
    "#;
    expect(&[], Ask, table).await;
    let denied = &[("external_directory", "*", Deny)];
    expect(denied, Deny, table).await;
    expect(denied, Deny, "echo > /tmp/x\n python3 ../private/key").await;
    expect(denied, Allow, "/bin/ls sub 2>/dev/null\n curl-like /api/users /health\n cd sub && ls ..").await;
    expect(&[("external_directory", "/tmp/*", Ask)], Ask, "echo > /tmp/x").await;

    let world = World::new();
    let needs = world.try_prepare(json!({ "command": "true", "workdir": "out" })).await.unwrap().needs;
    assert_eq!(needs[0].patterns, [format!("{}/private/*", world.context.environment.home().display())]);
}

#[tokio::test]
async fn readers_and_redirections_follow_the_rules_for_files() {
    expect(&[], Ask, "cat .env\n grep KEY .env\n cd sub && head ../.env\n cat .e*\n x < .env\n cat $d/.env").await;
    expect(&[], Allow, "ls .env\n grep .env a.txt\n cat *.txt").await;
    let no_edits = &[("edit", "*", Deny)];
    expect(no_edits, Deny, "echo > a.txt\n { ls; } >> b\n ls &> b\n ls >& b\n > b\n cat <<E > b␤E\n ls > $f").await;
    expect(no_edits, Allow, "touch made\n ls 2>&1 >/dev/null\n ls >&2 2>&-").await;
    expect(&[("edit", "sub/*", Deny)], Deny, "cd sub && echo > b.txt").await;
}

#[tokio::test]
async fn always_allows_a_telling_prefix() {
    let world = World::new();
    for (command, expected) in [
        ("touch one", &["touch *"][..]),
        ("git status -s && git status", &["git status *"]),
        ("npm run build --silent", &["npm run build *"]),
        ("git -C sub push", &["git -C sub push"]),
        ("python3 -c 'print(2 * 3)'", &[]),
        ("timeout 5 cargo test x", &["timeout 5 cargo test *", "cargo test *"]),
        ("sh -c 'ls sub'", &["sh -c 'ls sub'", "ls *"]),
        ("bash build.sh x", &["bash build.sh *"]),
        ("env", &["env"]),
    ] {
        assert_eq!(world.prepare(command).await.needs[0].always, expected, "{command}");
    }
    assert_eq!(world.prepare("A=1 touch 'one'; rm \"a b\"").await.needs[0].patterns, ["touch one", "rm \"a b\""]);
}

#[tokio::test]
async fn only_commands_that_change_nothing_are_read_only() {
    let reading = r#"
        cat a.txt | grep -n x | sort -u | uniq -c | head -3 2>/dev/null
        cd sub && ls -la *.txt; sleep 1; echo "$(pwd)" ${HOME} $((1 + 2)) >&2
        sed -n '1,20p;/x/p' a.txt; sed 's/[a-z]/b/g' a.txt
        find . -name '*.rs' | xargs wc -l
        git log --oneline -5; git -C sub diff HEAD; git branch -a; git status
        for f in a b; do [ -e $f ] && cat $f; done
        LC_ALL=C timeout 5 rg x
    "#;
    let changing = r#"
        touch x
        cat a.txt > b
        echo $(rm a.txt)
        sed -i s/a/b/ a.txt
        sed -n 'w b' a.txt
        sed 's/a/b/w b' a.txt
        sed 's/a/b/e' a.txt
        sed --expr='w b' 1p
        sort -uo b a.txt
        sort --out=b a.txt
        sort *
        uniq a.txt b
        find . -delete
        find . $flag
        ls | xargs sort
        rg --pre ./x y
        git diff --output=b
        git -c core.pager=x log
        git branch new
        git stash
        ./cat a.txt
        PATH=. ls
        env LD_PRELOAD=x ls
        printf -v PATH .
        ls() { :; }
        sleep 5 &
        [ a > b ]
        echo $((a))
        echo (
    "#;
    let world = World::new();
    for (table, expected) in [(reading, true), (changing, false)] {
        for command in commands(table) {
            assert_eq!(world.prepare(&command).await.is_read_only, expected, "{command}");
            let call = Toolbox::builtin().call("bash", &json!({ "command": command }).to_string()).unwrap();
            assert_eq!(call.footprint(&world.context).may_write(), !expected, "{command}");
        }
    }
}

#[tokio::test]
async fn deep_and_huge_commands_get_an_answer() {
    let world = World::new();
    for (command, expected) in [
        (format!("{}touch x{}", "echo $(".repeat(10_000), ")".repeat(10_000)), Ask),
        (format!("{}touch x", "env ".repeat(20_000)), Ask),
        (format!("{}touch x", "eval ".repeat(20_000)), Ask),
        ("(".repeat(100_000), Ask),
        (format!("{}touch x", "true && ".repeat(5_000)), Deny),
        (format!("cat > big <<'END'\n{}END", "a line of text\n".repeat(7_000)), Allow),
    ] {
        assert_eq!(answer(&world, NO_TOUCH, &command).await, expected, "{}", &command[..40]);
    }
}

/// The shell itself is the judge: whatever passes the rule, or counts as read-only, must not make the file.
#[tokio::test]
async fn the_parse_agrees_with_the_shell_on_generated_commands() {
    const FORMS: &[&str] = &[
        "echo $(%)",
        "echo `%`",
        "echo \"%\"",
        "echo '%'",
        "echo %",
        "(%)",
        "{ %; }",
        "true && %",
        "true #%",
        "true\n%",
        "cat <<E\n%\nE",
        "cat <<'E'\n%\nE",
        "cat <<-E\n\t%\n\tE",
        "cat <<E\nE\n%",
        "cat <<E; %\nE",
        "cat <<<%",
        "echo ${a:-%}",
        "echo ${PWD#%}",
        "echo ${PWD/a/%}",
        "echo $((%))",
        "[ % ]",
        "[[ a =~ % ]]",
        "a=%",
        "a=(%)",
        "eval %",
        "sh -c '%'",
        "! %",
        "time %",
        "case % in a) ;; esac",
        "true 2>&1 %",
        "$(%)",
        "`%`",
        "time { %; }",
    ];
    const NOISE: &[&str] = &["\\\n", "\\", "\n", " ", "\\ ", "#", "'", "\"", "\r", ";", "$", "''", "\t", "{", "}"];
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(7));
    let (mut passed, mut slipped) = (0, Vec::new());
    for _ in 0..1500 {
        let mut command = "touch made".to_owned();
        for _ in 0..random.usize(1..4) {
            command = random.choice(FORMS).unwrap().replace('%', &command);
        }
        for _ in 0..random.usize(0..3) {
            command.insert_str(random.usize(0..=command.len()), random.choice(NOISE).unwrap());
        }
        if answer(&world, NO_TOUCH, &command).await == Allow || world.prepare(&command).await.is_read_only {
            passed += 1;
            world.run(&command).await;
            if std::fs::remove_file(world.path("made")).is_ok() {
                slipped.push(command);
            }
        }
    }
    assert!(passed > 100 && slipped.is_empty(), "{passed} passed, and these ran: {slipped:#?}");
}
