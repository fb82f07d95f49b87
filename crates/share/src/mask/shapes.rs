//! Secrets that are known by their looks, or by what stands before them.

use std::sync::LazyLock;

use regex::Regex;

use super::Find;

const TOKENS: &str = r"(?x-u)
      sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | whsec_\w{24,} | gsk_\w{40,} | xai-\w{40,} | hf_[[:alnum:]]{30,}
    | gh[pousr]_[[:alnum:]]{30,} | github_pat_\w{40,} | glpat-[\w-]{20,} | npm_[[:alnum:]]{36,} | pypi-AgE[\w-]{40,}
    | (?:xox[a-z]|xapp)-[\w-]{20,} | hooks\.slack\.com/services/[\w/]{30,} | SG\.[\w-]{20,}\.[\w-]{30,}
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | ya29\.[\w.-]{30,} | GOCSPX-[\w-]{20,} | do[opr]_v1_[a-f0-9]{64}
    | AGE-SECRET-KEY-1[A-Z0-9]{50,} | eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}";

/// The password in an address.
const LOGINS: &str = r"(?-u)://[\w.%+-]*:([\w.%+=!~^&,;-]{3,})@";

const LABELLED: &str = r#"(?x-u)
      (?:Bearer|Basic)\x20([\w+/=.~-]{16,})
    | (?:KEY|SECRET|TOKEN|PASSWORD|PASSWD)=(?:\\*["'])?([\w+/=.~!@\#%^&*-]{8,})
    | (?i:(?:api|access|secret|private)[_-]?key|secret|token|password)(?:\\*["'])?\x20*[:=]\x20*
      (?:\\*["']([\w+/=.~!@\#%^&*-]{12,}) | ([[:alnum:]+/=-]{24,}))"#;

#[expect(clippy::unwrap_used, reason = "the patterns are constant, and every test of masking compiles them")]
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| [TOKENS, LOGINS, LABELLED].map(|it| Regex::new(it).unwrap()));

/// What may stand right before a token though it ends in a letter or digit: an escape, or a terminal's colour.
#[expect(clippy::unwrap_used, reason = "as above")]
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[0-9;]*[mK])$").unwrap());
const LONGEST_ESCAPE: usize = 24;

pub(super) fn find(text: &str) -> Vec<Find<'_>> {
    let [tokens, logins, labelled] = &*PATTERNS;
    let values =
        |pattern: &'static Regex| pattern.captures_iter(text).filter_map(|it| it.iter().skip(1).flatten().next());
    let is_token = |it: &regex::Match<'_>| {
        let is_words = it.as_str().bytes().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'-' | b'_'));
        !is_words && starts_word(&text[..it.start()])
    };
    let all = tokens.find_iter(text).filter(is_token).chain(values(logins));
    let all = all.chain(values(labelled).filter(|it| mixes_letters_and_digits(it.as_str())));
    all.map(|it| Find { span: it.range(), secret: it.as_str() }).collect()
}

fn starts_word(before: &str) -> bool {
    !before.ends_with(|last: char| last.is_ascii_alphanumeric())
        || ESCAPE.is_match(&before[before.floor_char_boundary(before.len().saturating_sub(LONGEST_ESCAPE))..])
}

/// Names in code and placeholders in documents seldom do.
fn mixes_letters_and_digits(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit()) && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}
