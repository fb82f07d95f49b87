//! Makes rules for absolute paths apply. `read` and `edit` are matched against paths relative to the project's root.

use std::path::{Path, PathBuf};

use cairn_protocol::{PermissionAction, PermissionRule};
use cairn_workspace::Environment;
use cairn_workspace::path::{real, relative};
use cairn_workspace::worktree::Worktree;

const FOR_PATHS: [&str; 2] = ["read", "edit"];

/// The real path of `root`. If that is in a worktree, also the folder of the project that it is a copy of.
pub(crate) fn roots(env: &Environment, root: &Path) -> (PathBuf, Option<PathBuf>) {
    let root = real(root).unwrap_or(root.into());
    let original = Worktree::containing(env, &root).and_then(|copy| copy.in_project(&root));
    (root, original)
}

/// Follows each rule for an absolute path with the same rule for the relative one. A rule for a path in a project also
/// holds for that path in a copy.
pub(crate) fn with_relative_forms(rules: Vec<PermissionRule>, env: &Environment, root: &Path) -> Vec<PermissionRule> {
    let is_absolute = |rule: &PermissionRule| FOR_PATHS.contains(&&*rule.permission) && rule.pattern.starts_with('/');
    if !rules.iter().any(is_absolute) {
        return rules;
    }
    let (root, original) = roots(env, root);
    let mut all = Vec::new();
    for rule in rules {
        let mut forms = Vec::new();
        if is_absolute(&rule) {
            forms.extend(original.iter().flat_map(|original| relative_forms(&rule, original)));
            forms.retain(|form| !form.starts_with("../"));
            forms.extend(relative_forms(&rule, &root));
        }
        let forms: Vec<_> = forms.into_iter().map(|pattern| PermissionRule { pattern, ..rule.clone() }).collect();
        all.extend([rule].into_iter().chain(forms));
    }
    all
}

fn relative_forms(rule: &PermissionRule, root: &Path) -> Vec<String> {
    let wildcard = rule.pattern.find(['*', '?']).unwrap_or(rule.pattern.len());
    let (folder, rest) = rule.pattern.split_at(rule.pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    let folder = real(Path::new(folder)).unwrap_or(folder.into());
    if folder == root {
        return vec![rest.to_owned()];
    }
    let mut forms = vec![relative(&folder.join(rest), root).to_string_lossy().into_owned()];
    // A `*` above the root also matches the way to it. That form matches outside `folder` too, so it only ever denies.
    if let Some(way) = root.strip_prefix(&folder).ok().filter(|_| rule.action == PermissionAction::Deny)
        && let Some((start, end)) = rest.split_once('*')
        && way.to_string_lossy().starts_with(start)
    {
        forms.push(format!("*{end}"));
        forms.extend(end.strip_prefix('/').map(str::to_owned));
    }
    forms
}
