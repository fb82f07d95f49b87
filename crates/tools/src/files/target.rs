//! A path that a tool call names, and the permissions that are needed to access it.

use std::path::{Path, PathBuf};

use cairn_protocol::nearest;
use cairn_workspace::path;
use unicode_normalization::UnicodeNormalization;

use crate::permission::{Need, Verdict, judge};
use crate::{Context, Footprint, ToolFailure, sandbox};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub real: PathBuf,
    /// Differs from `real` if the name itself is a link: then it is the link, in its real folder.
    pub entry: PathBuf,
}

impl Target {
    /// For a path that is resolved already.
    pub fn at(real: PathBuf) -> Self {
        Self { entry: real.clone(), real }
    }

    pub(crate) fn new(given: &str, context: &Context) -> Result<Self, ToolFailure> {
        Ok(Self { real: context.resolve(given)?, ..Self::unfollowed(given, context)? })
    }

    /// For deleting, which removes a symbolic link itself and not its target.
    pub(crate) fn unfollowed(given: &str, context: &Context) -> Result<Self, ToolFailure> {
        if given.trim().is_empty() {
            return Err(ToolFailure::new("The path is empty."));
        }
        let absolute = context.absolute(given);
        let entry = match (absolute.parent(), absolute.file_name()) {
            (Some(folder), Some(name)) if absolute.is_symlink() => path::real(folder).map(|folder| folder.join(name)),
            _ => path::real(&absolute),
        };
        let entry = entry.map_err(|error| ToolFailure::io("resolve", &absolute, &error))?;
        Ok(Self::at(entry))
    }

    /// A call whose path cannot be resolved yet waits for all earlier calls, since they may make it resolvable.
    pub(crate) fn reading(given: &str, context: &Context) -> Footprint {
        context.resolve(given).map_or(Footprint::Anything, |real| Footprint::Reads(vec![real]))
    }

    /// Fails if the path resolves differently now. A folder may have become a link while the user was being asked.
    pub(crate) fn require_unmoved(&self) -> Result<(), ToolFailure> {
        match path::real(&self.real) {
            Ok(now) if now == self.real => Ok(()),
            Ok(_) => Err(moved()),
            Err(error) => Err(ToolFailure::io("resolve", &self.real, &error)),
        }
    }

    /// The need for `permission` on every target. For a link, rules apply to both its own name and its target.
    pub(crate) fn need(permission: &str, targets: &[Self], context: &Context) -> Need {
        let links = targets.iter().filter(|target| target.entry != target.real);
        let patterns: Vec<_> = targets.iter().map(|target| context.relative(&target.real)).collect();
        let mut aliases: Vec<_> = links.map(|target| context.relative(&target.entry)).collect();
        aliases.extend(other_spellings(patterns.iter().chain(&aliases)));
        Need { patterns, aliases, ..Need::new(permission, "*") }
    }

    /// `external_directory`, if the target is outside the project.
    pub(crate) fn outside_need(&self, context: &Context) -> Option<Need> {
        if context.contains(&self.real) {
            return None;
        }
        let folder = self.real.parent().filter(|_| !self.real.is_dir()).unwrap_or(&self.real);
        let mut need = Need::new("external_directory", folder.join("*").to_string_lossy());
        need.aliases = other_spellings(need.patterns.iter());
        Some(need.with("filepath", self.real.to_string_lossy()).with("parentDir", folder.to_string_lossy()))
    }

    pub(crate) fn read_needs(&self, context: &Context) -> Vec<Need> {
        let read =
            Self::need("read", std::slice::from_ref(self), context).with("filepath", self.real.to_string_lossy());
        let key = sandbox::Keys::new(context).need_to_read(&self.real);
        self.outside_need(context).into_iter().chain([read]).chain(key).collect()
    }

    /// Whether the rules let the model read it without asking.
    pub fn is_freely_readable(&self, context: &Context) -> bool {
        self.read_needs(context).iter().all(|need| judge(&context.policy, need) == Verdict::Allow)
    }
}

/// A file can be reached by the composed and the decomposed form of its name, so a rule for either must apply.
fn other_spellings<'a>(paths: impl Iterator<Item = &'a String>) -> Vec<String> {
    let others = |path: &'a String| {
        [path.nfc().collect::<String>(), path.nfd().collect()].into_iter().filter(move |other| other != path)
    };
    paths.filter(|path| !path.is_ascii()).flat_map(others).collect()
}

pub(super) fn moved() -> ToolFailure {
    ToolFailure::new("The path leads somewhere else than when it was permitted.").with_hint("Make the call again.")
}

/// A path as the model is shown it, and can give it back.
pub(crate) fn shown(real: &Path, context: &Context) -> String {
    let inside = real.strip_prefix(&context.directory).ok().filter(|rest| !rest.as_os_str().is_empty());
    inside.unwrap_or(real).to_string_lossy().into_owned()
}

/// The failure for a missing file. It suggests a similar name, or one with another extension, if such a path exists.
pub(crate) fn missing(real: &Path, context: &Context) -> ToolFailure {
    const MOST_LOOKED_AT: usize = 5000;
    let similar = || {
        let absent = real.ancestors().take_while(|path| !path.exists()).last()?;
        // Permission to read one folder outside the project does not allow listing the folders above it.
        let folder = absent.parent().filter(|folder| absent == real || context.contains(folder))?;
        let entries = folder.read_dir().ok()?.flatten().take(MOST_LOOKED_AT);
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        let same_stem = names.iter().map(String::as_str).find(|name| Path::new(name).file_stem() == absent.file_stem());
        let name = same_stem.or(nearest(absent.file_name()?.to_str()?, names.iter().map(String::as_str)))?;
        Some(folder.join(name).iter().chain(real.strip_prefix(absent).ok()?).collect::<PathBuf>())
    };
    ToolFailure::new(format!("There is no file at {}.", real.display())).with_hint(match similar() {
        Some(path) if path.exists() => format!("Did you mean {}?", shown(&path, context)),
        _ => "Use glob to find it.".to_owned(),
    })
}
