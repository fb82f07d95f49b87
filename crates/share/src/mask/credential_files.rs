//! Leaves out the diffs of files such as `.env`, whose context lines nobody in the session may have read.

use serde_json::Value;

/// The fields that name a diff's file, in the results of Cairn's tools and in opencode's exports.
const NAMES: [&str; 5] = ["file", "filePath", "filepath", "relativePath", "movePath"];
const PATCHES: [&str; 2] = ["diff", "patch"];
/// opencode keeps both versions of the whole file.
const VERSIONS: [&str; 2] = ["before", "after"];

pub(super) fn holds_credentials(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase();
    let is_sample = [".example", ".sample", ".pub"].iter().any(|ending| name.ends_with(ending));
    let starts = [".env", "id_rsa", "id_ecdsa", "id_ed25519"];
    let endings = [".env", ".pem", ".key", ".netrc", ".npmrc", ".pypirc", ".pgpass", "credentials", "auth.json"];
    !is_sample && (starts.iter().any(|it| name.starts_with(it)) || endings.iter().any(|it| name.ends_with(it)))
}

/// Wherever they stand in `value`, but for the `input` of a call: that is the model's own history.
pub(super) fn leave_out_diffs(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(leave_out_diffs),
        Value::Object(object) => {
            let is_private = NAMES.iter().filter_map(|name| object.get(*name)?.as_str()).any(holds_credentials);
            for (field, value) in object {
                let (is_patch, is_version) = (PATCHES.contains(&field.as_str()), VERSIONS.contains(&field.as_str()));
                match value {
                    Value::String(text) if is_private && (is_patch || is_version) => text.clear(),
                    Value::String(patch) if is_patch => *patch = other_files_of(patch),
                    _ if field == "input" => {}
                    _ => leave_out_diffs(value),
                }
            }
        }
        _ => {}
    }
}

/// A unified diff of any number of files, less those that hold credentials.
fn other_files_of(patch: &str) -> String {
    let (mut kept, mut is_private) = (String::new(), false);
    let (mut old_left, mut new_left) = (0, 0);
    let mut lines = patch.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some((old, new)) = line.strip_prefix("--- ").zip(lines.peek().and_then(|it| it.strip_prefix("+++ "))) {
            // Within a hunk these are changed lines. But counts may be wrong, and must not hide a private file's start.
            let goes_on = is_private && (old_left, new_left) != (0, 0);
            is_private = goes_on || [old, new].into_iter().map(path_in).any(holds_credentials);
        }
        match line.as_bytes().first() {
            Some(b'@') => (old_left, new_left) = line_counts(line).unwrap_or((usize::MAX, usize::MAX)),
            Some(b'-') => old_left = old_left.saturating_sub(1),
            Some(b'+') => new_left = new_left.saturating_sub(1),
            Some(b' ') => (old_left, new_left) = (old_left.saturating_sub(1), new_left.saturating_sub(1)),
            _ => {}
        }
        if !is_private {
            kept += line;
        }
    }
    kept
}

/// It may be quoted, and a tab may set off a date.
fn path_in(label: &str) -> &str {
    label.split('\t').next().unwrap_or(label).trim_end().trim_matches('"')
}

/// From `@@ -1,3 +1 @@`.
fn line_counts(heading: &str) -> Option<(usize, usize)> {
    let count = |range: &str| range.split_once(',').map_or(Some(1), |(_, count)| count.parse().ok());
    let mut ranges = heading.split(' ').skip(1);
    count(ranges.next()?).zip(count(ranges.next()?))
}
