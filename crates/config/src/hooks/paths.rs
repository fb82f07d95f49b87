//! Translates a path pattern of Claude Code to Cairn's patterns, which match paths relative to the project's root.
//!
//! Claude Code's patterns are those of `.gitignore`. They start with `//` for the file system's root, with `~/` for the
//! home folder, and with `/` for the folder that the settings belong to.

use std::path::Path;

use cairn_workspace::path::real;
use cairn_workspace::worktree::Worktree;

use super::SettingsFile;
use crate::rules::covers;

const ANY_FOLDERS: &str = "**";
/// Each one doubles the number of patterns.
const MOST_ANY_FOLDERS: usize = 4;

pub(super) fn patterns(written: &str, file: &SettingsFile<'_>) -> Result<Vec<String>, &'static str> {
    if written.starts_with('!') || written.contains(['[', '{', '\\']) {
        return Err("Cairn's patterns have only the wildcards `*` and `?`");
    }
    // A pattern covers all that is inside a folder which it matches, so this ending adds nothing.
    let written = written.strip_suffix(ANY_FOLDERS).filter(|rest| rest.ends_with('/')).unwrap_or(written);
    let own_folder = if file.in_project { file.folder } else { file.source.parent().unwrap_or(file.folder) };
    let starts = [("//", Path::new("/")), ("~/", file.env.home()), ("/", own_folder)];
    let anchored = starts.into_iter().find_map(|(start, base)| Some((base, written.strip_prefix(start)?)));
    let (base, rest) = anchored.unwrap_or((file.folder, written));
    let mut parts: Vec<_> = rest.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if anchored.is_none() && parts.len() == 1 {
        parts.insert(0, ANY_FOLDERS);
    }
    parts.dedup_by(|one, other| *one == ANY_FOLDERS && *other == ANY_FOLDERS);
    if parts.iter().filter(|part| **part == ANY_FOLDERS).count() > MOST_ANY_FOLDERS {
        return Err("it has too many `**`");
    }

    // Rules are matched against real paths.
    let (literal, wild) = parts.split_at(parts.iter().position(|it| it.contains(['*', '?'])).unwrap_or(parts.len()));
    let start = base.join(literal.join("/"));
    let (start, root) = (names(&real(&start).unwrap_or(start)), real(file.root).unwrap_or(file.root.into()));
    let original = Worktree::containing(file.env, &root).and_then(|copy| copy.in_project(&root));
    let whole: Vec<_> = start.iter().map(String::as_str).chain(wild.iter().copied()).collect();
    let mut relative = Vec::new();
    relative_to(&names(&root), &whole, true, &mut relative);
    // A rule for a path in a project also holds for that path in a copy.
    original.iter().for_each(|original| relative_to(&names(original), &whole, false, &mut relative));

    let mut patterns = Vec::new();
    for pattern in relative.iter().flat_map(|parts| without_any_folders(parts)) {
        let inside = (!pattern.ends_with('*')).then(|| format!("{pattern}/*"));
        for pattern in [pattern].into_iter().chain(inside) {
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
    }
    Ok(patterns)
}

fn names(path: &Path) -> Vec<String> {
    path.iter().skip(1).map(|name| name.to_string_lossy().into_owned()).collect()
}

/// Adds each way in which `pattern` can match, as seen from the folder `root`. Both start in the same folder.
///
/// `is_outside_wanted` is false after a `**`, since the pattern that keeps that `**` also matches paths with `..`.
fn relative_to<'a>(root: &[String], pattern: &[&'a str], is_outside_wanted: bool, found: &mut Vec<Vec<&'a str>>) {
    let Some((first, rest)) = pattern.split_first() else { return found.push(vec!["*"]) };
    let Some((folder, below)) = root.split_first() else { return found.push(pattern.to_vec()) };
    if *first == ANY_FOLDERS {
        relative_to(root, rest, false, found);
        return relative_to(below, pattern, false, found);
    }
    if covers(first, folder) {
        relative_to(below, rest, is_outside_wanted, found);
    }
    if first != folder && is_outside_wanted {
        found.push([&vec![".."; root.len()], pattern].concat());
    }
}

/// In Cairn's patterns, `*` also matches `/`. So `**/` becomes both nothing and `*/`.
fn without_any_folders(parts: &[&str]) -> Vec<String> {
    let Some((first, rest)) = parts.split_first().filter(|(_, rest)| !rest.is_empty()) else {
        return vec![parts.concat().replace(ANY_FOLDERS, "*")];
    };
    let with_first = |ending: String| match *first {
        ANY_FOLDERS if ending.starts_with('*') => vec![ending],
        ANY_FOLDERS => vec![ending.clone(), format!("*/{ending}")],
        name => vec![format!("{name}/{ending}")],
    };
    without_any_folders(rest).into_iter().flat_map(with_first).collect()
}
