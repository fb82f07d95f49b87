//! Shared by the `grep` and `glob` tools: their permissions, limits and notes on incomplete results.

use std::path::Path;

use cairn_protocol::PermissionAction::{Allow, Deny};
use cairn_workspace::search::{Found, SearchError};

use super::Target;
use crate::permission::{Need, Verdict, judge};
use crate::sandbox::Keys;
use crate::{Context, ToolFailure};

pub(crate) const MOST_RESULTS: usize = 100;

/// Models send an empty string for "not given".
pub(crate) fn given(argument: Option<&String>) -> Option<&str> {
    argument.map(String::as_str).filter(|text| !text.trim().is_empty())
}

pub(crate) fn needs(tool: &str, pattern: &str, root: &Target, context: &Context) -> Vec<Need> {
    let need = Need::new(tool, pattern).always("*").with("pattern", pattern).with("path", root.real.to_string_lossy());
    root.outside_need(context).into_iter().chain([need]).collect()
}

/// Whether a file found under a permitted root may be read without asking. The permission for the root covers the
/// folders below it, unless a rule denies one.
pub(crate) fn may_read(real: &Path, keys: &Keys<'_>, context: &Context) -> bool {
    let folder = || real.with_file_name("*").to_string_lossy().into_owned();
    context.policy.decide("read", &context.relative(real)) == Allow
        && keys.need_to_read(real).is_none_or(|need| judge(&context.policy, &need) == Verdict::Allow)
        && (context.contains(real) || context.policy.decide("external_directory", &folder()) != Deny)
}

/// Notes that tell the model why the results may be incomplete.
pub(crate) fn caveats<T>(found: &Found<T>, glob: Option<&str>) -> String {
    let mut notes = String::new();
    if found.unreadable > 0 {
        notes += &format!("\n\n(Files or folders that could not be read: {}.)", found.unreadable);
    }
    if found.link_count > 0 {
        let mut names: Vec<_> = found.links.iter().map(|link| link.display().to_string()).collect();
        names.extend((found.link_count > names.len()).then(|| format!("and {} more", found.link_count - names.len())));
        notes +=
            &format!("\n\n(Symbolic links were not followed: {}. To search one, give it as path.)", names.join(", "));
    }
    if let Some(word) = glob.filter(|_| found.items.is_empty()).and_then(bracketed_word) {
        notes += &format!(
            "\n\n(In a glob, [{word}] can match any one of those characters. If you mean brackets in a name, \
             escape them: \\[{word}\\].)"
        );
    }
    notes
}

/// The first word in unescaped brackets, such as `slug` in `app/[slug]`. It is more likely a name than a set.
pub(crate) fn bracketed_word(pattern: &str) -> Option<&str> {
    let starts = pattern.match_indices('[').map(|(at, _)| at).filter(|at| !pattern[..*at].ends_with('\\'));
    starts.filter_map(|at| Some(pattern[at + 1..].split_once(']')?.0)).find(|inside| {
        let word = inside.trim_start_matches('.');
        word.len() >= 2 && word.chars().all(|it| it.is_ascii_alphabetic() || it == '_') && !is_one_letter(word)
    })
}

/// As in `[Tt]est`.
fn is_one_letter(word: &str) -> bool {
    word.bytes().all(|letter| letter.eq_ignore_ascii_case(&word.as_bytes()[0]))
}

impl From<SearchError> for ToolFailure {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Cancelled => Self::cancelled(),
            _ => error.hint().into_iter().fold(Self::new(format!("The search failed: {error}.")), Self::with_hint),
        }
    }
}
