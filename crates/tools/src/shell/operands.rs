//! Which arguments of a program name files.

use super::Role;
use super::options::{Arguments, is_among};
use super::word::Word;

pub(super) const GIT_VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env";
pub(super) const SED_VALUED: &str = "-e -f -l --expression --file --line-length";

/// Programs whose arguments are only text.
const TEXTUAL: &str = ": alias basename command declare dirname echo exit export expr false kill local printenv printf \
    read readonly return seq set shift sleep test tr true type typeset unset wait which yes";

struct Usage {
    programs: &'static str,
    role: Role,
    /// Options that take a value.
    valued: &'static str,
    /// Those of them whose value is a file.
    files: &'static str,
    /// If the first operand is a pattern or a script: the options that give it instead.
    script: Option<&'static str>,
}

const fn usage(programs: &'static str, role: Role, valued: &'static str, files: &'static str) -> Usage {
    Usage { programs, role, valued, files, script: None }
}

const USAGES: &[Usage] = &[
    usage("cat tac rev less more bat strings base64 xxd od hexdump cmp comm uniq zcat source .", Role::Read, "", ""),
    usage("head tail", Role::Read, "-n -c --lines --bytes", ""),
    usage("nl fold expand column", Role::Read, "-s -w", ""),
    usage("cut", Role::Read, "-d -f -c -b --delimiter --fields --output-delimiter", ""),
    usage("paste", Role::Read, "-d --delimiters", ""),
    usage("sort", Role::Read, "-t -k -o -S -T --field-separator --key --output", "-o --output"),
    usage("diff", Role::Read, "-I -x -U -C -L --exclude --label", "--from-file --to-file"),
    usage("ls tree", Role::Visit, "-I --ignore", ""),
    usage("wc du file realpath readlink md5sum sha1sum sha256sum shasum cksum", Role::Visit, "", ""),
    usage("stat", Role::Visit, "-c --format --printf", ""),
    usage("rm rmdir mkdir touch tee chmod chown chgrp truncate unlink shred mkfifo", Role::Visit, "", ""),
    usage("cp mv ln install", Role::Visit, "-t --target-directory", "-t --target-directory"),
    Usage {
        script: Some("-e -f --regexp --file"),
        ..usage(
            "grep egrep fgrep",
            Role::Read,
            "-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir --max-count --context",
            "-f --file",
        )
    },
    Usage {
        script: Some("-e -f --regexp --file --files"),
        ..usage(
            "rg",
            Role::Read,
            "-e -f -m -A -B -C -g -t -T -r -j -M -d -E --regexp --file --glob --iglob --type --type-not --replace \
             --max-count --max-depth --context --color --sort",
            "-f --file",
        )
    },
    Usage { script: Some("-e -f --expression --file"), ..usage("sed", Role::Read, SED_VALUED, "-f --file") },
    Usage { script: Some("-f"), ..usage("awk gawk mawk", Role::Read, "-F -v -f", "-f") },
    Usage { script: Some("-f --from-file"), ..usage("jq", Role::Read, "-f --from-file --indent", "-f --from-file") },
];

pub(super) fn paths(program: &str, arguments: &[Word]) -> Vec<(Word, Role)> {
    let all = |words: &mut dyn Iterator<Item = &Word>, role| words.map(|word| (word.clone(), role)).collect::<Vec<_>>();
    match program {
        _ if is_among(program, TEXTUAL) => Vec::new(),
        "find" => {
            let starts = arguments.iter().skip_while(|word| is_among(&word.text, "-H -L -P -E"));
            all(&mut starts.take_while(|word| !word.text.starts_with(['-', '(', '!'])), Role::Visit)
        }
        "dd" => {
            let role = |word: &Word| match word.text.get(..3)? {
                "if=" => Some(Role::Read),
                "of=" => Some(Role::Visit),
                _ => None,
            };
            arguments.iter().filter_map(|word| role(word).map(|role| (word.tail(3), role))).collect()
        }
        "git" => {
            let parsed = Arguments::leading(arguments, GIT_VALUED);
            let mut found = all(&mut parsed.values("-C --git-dir --work-tree"), Role::Visit);
            found.extend(mentions(&parsed.operands));
            found
        }
        _ => match USAGES.iter().find(|usage| is_among(program, usage.programs)) {
            None => mentions(arguments),
            Some(usage) => {
                let parsed = Arguments::mixed(arguments, usage.valued);
                // BSD's `sed -i ''` has an empty word before the script.
                let operands = parsed.operands.iter().filter(|word| !word.text.is_empty() || !word.is_known());
                let scripts = usize::from(usage.script.is_some_and(|options| !parsed.has(options)));
                all(&mut operands.skip(scripts).chain(parsed.values(usage.files)), usage.role)
            }
        },
    }
}

fn mentions(arguments: &[Word]) -> Vec<(Word, Role)> {
    let Arguments { options, operands } = Arguments::mixed(arguments, "");
    let words = operands.into_iter().chain(options.into_iter().filter_map(|(_, value)| value));
    words.filter(|word| word.is_known() && !word.text.contains('\n')).map(|word| (word, Role::Mention)).collect()
}
