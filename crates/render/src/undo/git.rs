//! Readable names for the paths inside `.git` that an undo report lists.

/// Splits `lib/.git/HEAD` into `Some("lib")` and `HEAD`, and `.git/HEAD` into `None` and `HEAD`.
fn split(path: &str) -> Option<(Option<&str>, &str)> {
    std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1)).find_map(|start| {
        let rest = path[start..].strip_prefix(".git")?;
        let inside = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        Some((path[..start].strip_suffix('/'), inside))
    })
}

/// Such as `branch main` for `.git/refs/heads/main`, or `HEAD in lib` for `lib/.git/HEAD`. The text is raw.
pub(super) fn name(path: &str) -> Option<String> {
    let (above, inside) = split(path)?;
    let name = match inside {
        "" => "the git repository".to_owned(),
        "HEAD" => "HEAD".to_owned(),
        "index" => "git's index".to_owned(),
        "refs/stash" => "the stash".to_owned(),
        other => match other.strip_prefix("refs/")?.split_once('/')? {
            ("heads", branch) => format!("branch {branch}"),
            ("tags", tag) => format!("tag {tag}"),
            _ => return None,
        },
    };
    Some(match above {
        None => name,
        Some("") => format!("{name} in /"),
        Some(folder) => format!("{name} in {folder}"),
    })
}

/// Whether resetting the part of git at `path` can leave commits behind.
pub(super) fn holds_commits(path: &str) -> bool {
    split(path)
        .is_some_and(|(_, name)| name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/"))
}
