//! Readable names for the paths inside `.git` that an undo report lists.

/// Such as `branch main` for `.git/refs/heads/main`, or `HEAD in lib` for `lib/.git/HEAD`. The text is raw.
pub(super) fn name(path: &str) -> Option<String> {
    let padded = format!("/{path}/");
    let (above, inside) = padded.split_once("/.git/")?;
    let name = match inside.trim_end_matches('/') {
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
    Some(match above.strip_prefix('/') {
        None => name,
        Some("") => format!("{name} in /"),
        Some(folder) => format!("{name} in {folder}"),
    })
}

/// Whether resetting the part of git at `path` can leave commits behind.
pub(super) fn holds_commits(path: &str) -> bool {
    let padded = format!("/{path}");
    let inside = padded.split_once("/.git/").map_or("", |(_, inside)| inside);
    matches!(inside, "HEAD" | "reftable" | "refs/stash")
        || inside.starts_with("refs/heads/")
        || inside.starts_with("refs/tags/")
}
