//! Adds the forms in which a rule for an absolute path is matched, since `read` and `edit` are judged by real paths.

use std::path::Path;

use cairn_protocol::PermissionRule;
use cairn_workspace::path::real;

/// Follows each rule for an absolute path that leads through a symbolic link with the same rule for the real path.
pub(crate) fn with_real_paths(rules: Vec<PermissionRule>) -> Vec<PermissionRule> {
    let with_real = |rule: PermissionRule| {
        let is_for_files = matches!(&*rule.permission, "read" | "edit") && rule.pattern.starts_with('/');
        let pattern = is_for_files.then(|| real_pattern(&rule.pattern)).flatten().filter(|it| *it != rule.pattern);
        let resolved = pattern.map(|pattern| PermissionRule { pattern, ..rule.clone() });
        [rule].into_iter().chain(resolved)
    };
    rules.into_iter().flat_map(with_real).collect()
}

fn real_pattern(pattern: &str) -> Option<String> {
    let wildcard = pattern.find(['*', '?']).unwrap_or(pattern.len());
    let (folder, rest) = pattern.split_at(pattern[..wildcard].rfind('/')? + 1);
    Some(real(Path::new(folder)).ok()?.join(rest).to_str()?.to_owned())
}
