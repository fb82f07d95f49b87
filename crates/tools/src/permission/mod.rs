//! Permission rules: what a call needs, and whether the rules grant it.

mod root;
pub(crate) mod wildcard;

use cairn_protocol::PermissionAction::{Allow, Ask, Deny};
use cairn_protocol::{Object, PermissionAction, PermissionRule};

pub use self::root::ProjectRoot;

/// One permission that a call needs. If the user is asked, it is one question.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Need {
    pub permission: String,
    /// The values to check against the rules. The strictest answer counts.
    pub patterns: Vec<String>,
    /// What the reply "always" allows from then on.
    pub always: Vec<String>,
    /// Shown with the question.
    pub metadata: Object,
    /// Other spellings of the values, such as `rm x` for `/bin/rm x`. Only a rule narrower than `*` counts for these.
    pub aliases: Vec<String>,
    /// The known prefixes, which may be empty, of values that are fully known only when the call runs. The user is
    /// asked if a rule could ask about or deny such a value.
    pub uncertain: Vec<String>,
    pub scope: RuleScope,
    /// Any approval is remembered, as if the user had replied "always".
    pub is_asked_once: bool,
}

/// Which rules count for a [`Need`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RuleScope {
    #[default]
    Full,
    /// For everyday work, such as using the temporary folder: an `ask` counts only if it is narrower than `*`.
    Routine,
    /// The patterns are only labels for unknown values. The user is asked if the rules deny any possible value.
    UnknownValue,
    /// Only rules that name this exact permission count. A rule that allows everything does not grant it.
    Named,
    /// The user is asked whatever is allowed or remembered. A `deny` still holds.
    Always,
}

impl Need {
    /// A need for one value, where "always" allows that same value.
    pub fn new(permission: impl Into<String>, pattern: impl Into<String>) -> Self {
        let patterns = vec![pattern.into()];
        Self { permission: permission.into(), always: patterns.clone(), patterns, ..Self::default() }
    }

    /// The same, for [`RuleScope::Named`].
    pub fn named(permission: impl Into<String>, pattern: impl Into<String>) -> Self {
        let mut need = Self { scope: RuleScope::Named, ..Self::new(permission, pattern) };
        // A file's name may hold a wildcard.
        need.always.retain(|pattern| !pattern.contains(['*', '?']));
        need
    }

    #[must_use]
    pub fn always(mut self, pattern: impl Into<String>) -> Self {
        self.always = vec![pattern.into()];
        self
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.metadata.insert(key.to_owned(), value.into());
        self
    }

    /// The rules to add to [`Policy::remembered`] when the user replies "always".
    pub fn rules_to_remember(&self) -> impl Iterator<Item = PermissionRule> {
        self.always.iter().map(|pattern| PermissionRule::new(&self.permission, pattern, Allow))
    }
}

/// Everything that decides what one session may do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// The session's own rules and those of each session above it. The strictest answer counts, so that a subagent
    /// never has more rights than its parents.
    pub layers: Vec<Vec<PermissionRule>>,
    /// The rules from "always" replies. They override an `ask`, but never a `deny`.
    pub remembered: Vec<PermissionRule>,
    /// Without it, a `read` or `edit` rule for an absolute path matches nothing.
    pub root: Option<ProjectRoot>,
}

impl Policy {
    pub fn new(rules: Vec<PermissionRule>) -> Self {
        Self { layers: vec![rules], ..Self::default() }
    }

    /// The answer for one value.
    pub fn decide(&self, permission: &str, value: &str) -> PermissionAction {
        let action = |rules: &Vec<_>| self.deciding_rule(rules, permission, value).map_or(Ask, |rule| rule.action);
        match self.layers.iter().map(action).max().unwrap_or(Ask) {
            Ask if self.remembers(permission, |pattern| wildcard::matches(pattern, value)) => Allow,
            action => action,
        }
    }

    /// Whether some layer [denies every value](is_wholly_denied).
    pub fn is_wholly_denied(&self, permission: &str) -> bool {
        self.layers.iter().any(|rules| is_wholly_denied(rules, permission))
    }

    /// The strictest answer that a value beginning with `start` could get.
    pub(crate) fn strictest_possible(&self, permission: &str, start: &str) -> PermissionAction {
        match self.layers.iter().map(|rules| strictest_possible(rules, permission, start)).max().unwrap_or(Ask) {
            Ask if self.remembers(permission, |pattern| wildcard::must_match(pattern, start)) => Allow,
            action => action,
        }
    }

    /// Whether a rule narrower than `*` decides on this value.
    pub(crate) fn singles_out(&self, permission: &str, value: &str) -> bool {
        let is_narrow = |rules: &Vec<PermissionRule>| {
            self.deciding_rule(rules, permission, value).is_some_and(|it| !is_blanket(it))
        };
        self.layers.iter().chain([&self.remembered]).any(is_narrow)
    }

    pub(crate) fn without_remembered(&self) -> Self {
        Self { layers: self.layers.clone(), remembered: Vec::new(), root: self.root.clone() }
    }

    /// Only the rules that name exactly `permission`, without a wildcard.
    pub(crate) fn named(&self, permission: &str) -> Self {
        let named =
            |rules: &Vec<PermissionRule>| rules.iter().filter(|it| it.permission == permission).cloned().collect();
        Self {
            layers: self.layers.iter().map(named).collect(),
            remembered: named(&self.remembered),
            root: self.root.clone(),
        }
    }

    fn deciding_rule<'a>(
        &self,
        rules: &'a [PermissionRule],
        permission: &str,
        value: &str,
    ) -> Option<&'a PermissionRule> {
        let root = self.root.as_ref().filter(|_| matches!(permission, "read" | "edit"));
        newest_first(rules, permission).find(|rule| match root.filter(|_| rule.pattern.starts_with('/')) {
            Some(root) => wildcard::matches(&rule.pattern, &root.absolute(value)),
            None => wildcard::matches(&rule.pattern, value),
        })
    }

    fn remembers(&self, permission: &str, covers: impl Fn(&str) -> bool) -> bool {
        newest_first(&self.remembered, permission).any(|rule| covers(&rule.pattern))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask,
    /// `message` is for the model, and names the rule.
    Deny {
        message: String,
    },
}

/// The action of the last rule that matches, or `Ask` if none does.
pub fn decide(rules: &[PermissionRule], permission: &str, value: &str) -> PermissionAction {
    Policy::default().deciding_rule(rules, permission, value).map_or(Ask, |rule| rule.action)
}

/// Whether every value is denied, so that the tool need not be offered.
pub fn is_wholly_denied(rules: &[PermissionRule], permission: &str) -> bool {
    newest_first(rules, permission).take_while(|rule| rule.action == Deny).any(is_blanket)
}

pub fn judge(policy: &Policy, need: &Need) -> Verdict {
    let permission = need.permission.as_str();
    let named = (need.scope == RuleScope::Named).then(|| policy.named(permission));
    let policy = named.as_ref().unwrap_or(policy);
    let is_remembered = |value: &str| policy.remembers(permission, |pattern| wildcard::matches(pattern, value));
    let mut asks = policy.layers.is_empty() || need.scope == RuleScope::Always;
    for rules in &policy.layers {
        if need.scope == RuleScope::UnknownValue {
            asks |= strictest_possible(rules, permission, "") == Deny
                && !need.patterns.iter().all(|value| is_remembered(value));
            continue;
        }
        let patterns = need.patterns.iter().map(|value| (value, false));
        for (value, is_alias) in patterns.chain(need.aliases.iter().map(|value| (value, true))) {
            let rule = policy.deciding_rule(rules, permission, value);
            let by_blanket = rule.is_none_or(is_blanket);
            match rule {
                _ if is_alias && by_blanket => {}
                Some(rule) if rule.action == Allow => {}
                Some(rule) if rule.action == Deny => return Verdict::Deny { message: denial(permission, value, rule) },
                _ if need.scope == RuleScope::Routine && by_blanket => {}
                _ => asks |= !is_remembered(value),
            }
        }
        asks |= need.uncertain.iter().any(|start| match strictest_possible(rules, permission, start) {
            Allow => false,
            Ask => !policy.remembers(permission, |pattern| wildcard::must_match(pattern, start)),
            Deny => true,
        });
    }
    if asks { Verdict::Ask } else { Verdict::Allow }
}

/// Whether a shell hook may grant `need` in the user's place. It may not if that could get around a `deny` rule, open
/// the sandbox, allow what undo cannot reverse, or let a loop go on.
pub fn is_ordinary(policy: &Policy, need: &Need) -> bool {
    matches!(need.scope, RuleScope::Full | RuleScope::Routine)
        && !matches!(need.permission.as_str(), "external_directory" | "doom_loop")
        && need.uncertain.iter().all(|start| policy.strictest_possible(&need.permission, start) != Deny)
}

/// Whether adding an `allow` rule cannot grant `need`: it is always asked, or a `deny` rule may match its unknown value.
pub fn is_beyond_rules(policy: &Policy, need: &Need) -> bool {
    matches!(need.scope, RuleScope::Always | RuleScope::UnknownValue)
        || need.uncertain.iter().any(|start| policy.strictest_possible(&need.permission, start) == Deny)
}

/// Whether a rule narrower than `*` asks about a value that `need` has or could have.
pub fn is_asked_by_name(policy: &Policy, need: &Need) -> bool {
    let (permission, values) = (need.permission.as_str(), || need.patterns.iter().chain(&need.aliases));
    let is_narrow_ask = |rule: &PermissionRule| rule.action == Ask && !is_blanket(rule);
    policy.layers.iter().any(|rules| {
        let could_match =
            |rule: &PermissionRule| need.uncertain.iter().any(|it| wildcard::may_match(&rule.pattern, it));
        values().filter_map(|value| policy.deciding_rule(rules, permission, value)).any(is_narrow_ask)
            || newest_first(rules, permission).any(|rule| is_narrow_ask(rule) && could_match(rule))
    })
}

fn newest_first<'a>(rules: &'a [PermissionRule], permission: &str) -> impl Iterator<Item = &'a PermissionRule> {
    rules.iter().rev().filter(move |rule| wildcard::matches(&rule.permission, permission))
}

fn is_blanket(rule: &PermissionRule) -> bool {
    wildcard::must_match(&rule.pattern, "")
}

/// The strictest answer that a value beginning with `start` could get.
fn strictest_possible(rules: &[PermissionRule], permission: &str, start: &str) -> PermissionAction {
    let mut strictest = Allow;
    for rule in newest_first(rules, permission).filter(|rule| wildcard::may_match(&rule.pattern, start)) {
        strictest = strictest.max(rule.action);
        if wildcard::must_match(&rule.pattern, start) {
            return strictest;
        }
    }
    strictest.max(Ask)
}

fn denial(permission: &str, value: &str, rule: &PermissionRule) -> String {
    let shown = &value[..value.floor_char_boundary(200)];
    format!(
        "The permission `{permission}` is denied for `{shown}` by the rule {:?}: {{{:?}: \"deny\"}}. \
         Do not try to reach the same end by another route. Carry on without it, or tell the user what you need.",
        rule.permission, rule.pattern
    )
}
