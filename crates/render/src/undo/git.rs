//! Readable names for the paths inside `.git` that an undo report lists.

/// Splits `lib/.git/HEAD` into `Some("lib")` and `HEAD`, and `.git/HEAD` into `None` and `HEAD`.
fn split(path: &str) -> Option<(Option<&str>, &str)> {
    std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1)).find_map(|start| {
        let rest = path[start..].strip_prefix(".git")?;
        let inside = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        Some((path[..start].strip_suffix('/'), inside))
    })
}

/// The name of a file or ref at the path `inside` of one git folder.
fn part(inside: &str) -> Option<String> {
    Some(match inside {
        "HEAD" => "HEAD".to_owned(),
        "index" => "git's index".to_owned(),
        "rebase-merge" | "rebase-apply" => "the state of the rebase".to_owned(),
        "MERGE_HEAD" => "the state of the merge".to_owned(),
        "CHERRY_PICK_HEAD" | "REVERT_HEAD" | "sequencer" => "the state of the cherry-pick or revert".to_owned(),
        "BISECT_LOG" => "the state of the bisection".to_owned(),
        "MERGE_MSG" => "the prepared commit message".to_owned(),
        "refs/stash" => "the stash".to_owned(),
        other => match other.strip_prefix("refs/")?.split_once('/')? {
            ("heads", branch) => format!("branch {branch}"),
            ("tags", tag) => format!("tag {tag}"),
            _ => return None,
        },
    })
}

/// The entries of a git folder that a report can list.
const ENTRIES: [&str; 9] =
    ["HEAD", "config", "config.worktree", "hooks", "index", "info", "objects", "refs", "reftable"];

/// Submodules and linked working trees have git folders inside `.git`. This splits `modules/lib/HEAD` into
/// `["submodule lib"]` and `HEAD`. The outermost comes first.
fn split_nested(mut inside: &str) -> (Vec<String>, &str) {
    let mut owners = Vec::new();
    while let Some((folder @ ("modules" | "worktrees"), rest)) = inside.split_once('/') {
        // A submodule's name can contain slashes, so it ends where an entry of a git folder begins.
        let is_end = |at: &usize| {
            let next = rest[at + 1..].split('/').next().unwrap_or_default();
            folder == "worktrees"
                || ENTRIES.contains(&next)
                || part(next).is_some()
                || ["modules", "worktrees"].contains(&next)
        };
        let end = rest.match_indices('/').map(|(at, _)| at).find(is_end).unwrap_or(rest.len());
        owners.push(format!("{} {}", if folder == "modules" { "submodule" } else { "worktree" }, &rest[..end]));
        inside = rest.get(end + 1..).unwrap_or_default();
    }
    (owners, inside)
}

/// Such as `branch main` for `.git/refs/heads/main`, `HEAD in lib` for `lib/.git/HEAD`, or `HEAD of worktree x` for
/// `.git/worktrees/x/HEAD`. The text is raw.
pub(super) fn name(path: &str) -> Option<String> {
    let (above, inside) = split(path)?;
    let (owners, inside) = split_nested(inside);
    let name = match inside {
        "" if owners.is_empty() => "the git repository".to_owned(),
        "" => "the git folder".to_owned(),
        other => part(other)?,
    };
    let name = owners.iter().rev().fold(name, |name, owner| format!("{name} of {owner}"));
    Some(match above {
        None => name,
        Some("") => format!("{name} in /"),
        Some(folder) => format!("{name} in {folder}"),
    })
}

/// Whether resetting the part of git at `path` can leave commits behind.
pub(super) fn holds_commits(path: &str) -> bool {
    let name = split(path).map(|(_, inside)| split_nested(inside).1);
    name.is_some_and(|name| name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/"))
}
