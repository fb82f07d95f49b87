//! Patterns in which `*` is any run of characters and `?` is one. A final ` *` may also match nothing.

/// Whether `pattern` matches all of `value`.
pub(crate) fn matches(pattern: &str, value: &str) -> bool {
    matches_exactly(pattern, value) || pattern.strip_suffix(" *").is_some_and(|bare| matches_exactly(bare, value))
}

/// Whether `pattern` matches some value that begins with `start`.
pub(super) fn may_match(pattern: &str, start: &str) -> bool {
    let mut pattern = pattern.chars();
    for given in start.chars() {
        match pattern.next() {
            Some('*') => return true,
            Some(wanted) if wanted == '?' || wanted == given => {}
            _ => return false,
        }
    }
    true
}

/// Whether `pattern` matches every value that begins with `start`.
pub(super) fn must_match(pattern: &str, start: &str) -> bool {
    pattern.ends_with('*') && matches_exactly(pattern, start)
}

/// Only the latest `*` is ever retried, so for a given pattern the time is linear in the value.
fn matches_exactly(pattern: &str, value: &str) -> bool {
    let (mut pattern, mut value) = (pattern.chars(), value.chars());
    let mut retry = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            if pattern.as_str().is_empty() {
                return true;
            }
            retry = Some((pattern.clone(), value.clone()));
            continue;
        }
        match (wanted, value.next()) {
            (None, None) => return true,
            (Some(wanted), Some(given)) if wanted == '?' || wanted == given => {}
            _ => {
                let Some((after_star, rest)) = &mut retry else { return false };
                if rest.next().is_none() {
                    return false;
                }
                (pattern, value) = (after_star.clone(), rest.clone());
            }
        }
    }
}
