//! Protected files: those, such as configs and git hooks, that can make a program run later outside the sandbox.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cairn_workspace::Disposable;
use cairn_workspace::git::{Git, Repository};

use super::{SandboxMode, is_under, is_within, real};
use crate::Context;
use crate::permission::Need;

const PERMISSION: &str = "protected";

/// These are protected in the working directory, in each folder above it, and in the home folder.
const CONFIG: [&str; 10] = [
    "cairn.json",
    "cairn.jsonc",
    "opencode.json",
    "opencode.jsonc",
    ".cairn",
    ".opencode",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
];
/// These entries of a config folder contain only text, and are not protected.
const TEXT_FOLDERS: [&str; 5] = ["plans", "skill", "skills", "themes", ".gitignore"];
const START_UP: [&str; 25] = [
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    ".config/fish",
    ".config/autostart",
    ".config/systemd",
    "Library/LaunchAgents",
    ".ssh/config",
    ".ssh/authorized_keys",
    ".cargo/bin",
    ".cargo/config.toml",
    ".local/bin",
    ".gradle/init.d",
    ".gradle/init.gradle",
    ".gradle/init.gradle.kts",
    ".gradle/gradle.properties",
    ".gnupg/gpg.conf",
    ".gnupg/gpg-agent.conf",
];
/// husky points `core.hooksPath` at a folder of this name, whose files run those in the folder above.
const HUSKY_FOLDER: &str = "_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protection {
    Config,
    StartUp,
    Hook,
    /// Only its keys that name a program count.
    GitConfig,
    /// A git folder, or a file that says where one is.
    GitFolder,
}

impl Protection {
    /// `settings` are those of a git config that are known to be new.
    pub(super) fn need(self, path: &Path, settings: &[String], context: &Context) -> Need {
        let shown = if context.contains(path) { context.relative(path) } else { path.to_string_lossy().into_owned() };
        let what = match self {
            Self::Config => "sets up the agent's permissions, plugins and hooks",
            Self::StartUp => "is among your programs and start-up files",
            Self::Hook => "is among git's hooks",
            Self::GitConfig => "can name programs for git",
            Self::GitFolder => "tells git where its config and hooks are",
        };
        let mut reason = format!("{shown} {what}, so changing it can make a program run later, outside the sandbox.");
        let mut need = Need::named(PERMISSION, &shown);
        if !settings.is_empty() {
            reason += &format!(" It would set {}.", settings.join(", "));
            need.patterns = settings.iter().map(|setting| format!("{shown} {setting}")).collect();
            need.always = need.patterns.iter().filter(|pattern| !pattern.contains(['*', '?'])).cloned().collect();
        } else if self == Self::GitConfig {
            // "Always" is not offered, since it would allow every config key.
            need.always.clear();
        }
        need.with("filepath", path.to_string_lossy()).with("reason", reason)
    }
}

pub(crate) struct Protected {
    /// Real paths. What lies in such a folder is protected too.
    places: Vec<(PathBuf, Protection)>,
    git: Vec<PathBuf>,
    disposable: OnceLock<Disposable>,
    context: Context,
}

/// Sets `cell` up on first use, which most commands never reach.
fn disposable_paths<'a>(cell: &'a OnceLock<Disposable>, context: &Context) -> &'a Disposable {
    cell.get_or_init(|| Disposable::new(&context.worktree, &context.environment))
}

impl Protected {
    /// A folder in `PATH` is protected unless a tool can rebuild it. Finding that out takes many system calls, so it is done
    /// only if `may_be_written` returns true for the folder's real path. Any other folder in `PATH` counts as protected.
    pub(super) fn new(context: &Context, may_be_written: impl Fn(&Path) -> bool) -> Self {
        let (environment, home) = (&context.environment, context.environment.home());
        let repository = Repository::discover(&context.directory);
        let git: Vec<_> =
            repository.iter().flat_map(|it| [it.git_dir(), it.common_dir()]).map(|it| real(it.into())).collect();

        let in_folders =
            context.directory.ancestors().chain([home]).flat_map(|folder| CONFIG.map(|name| folder.join(name)));
        let global = [environment.dirs().config, environment.opencode_dirs().config];
        let config = in_folders.chain(global).chain(context.confinement.configured.files.iter().cloned());
        let programs = environment.var("PATH").into_iter().flat_map(std::env::split_paths);
        let disposable = OnceLock::new();
        let is_disposable = |folder: &Path| {
            may_be_written(&real(folder.to_owned())) && disposable_paths(&disposable, context).holds(folder, true)
        };
        let is_users = |folder: &PathBuf| folder.is_absolute() && (context.contains(home) || !context.contains(folder));
        let programs = programs.filter(|folder| is_users(folder) && !is_disposable(folder));
        let start_up = START_UP.iter().map(|name| home.join(name)).chain(programs);

        let mut git_config =
            vec![home.join(".gitconfig"), environment.dirs().config.with_file_name("git").join("config")];
        git_config.extend(git.iter().flat_map(|folder| ["config", "config.worktree"].map(|name| folder.join(name))));
        let named = repository.map(|repository| Git::new(environment.clone()).named_places(&repository, &git_config));
        let named = named.transpose().inspect_err(|error| tracing::warn!(%error, "git's config cannot be read"));
        let named = named.ok().flatten().unwrap_or_default();
        git_config.extend(named.included.into_iter().map(real));
        let widened = |folder: PathBuf| if folder.ends_with(HUSKY_FOLDER) { folder.with_file_name("") } else { folder };
        let hooks: Vec<_> =
            git.iter().map(|it| it.join("hooks")).chain(named.hooks.into_iter().map(widened).map(real)).collect();
        // A hook may be a link to a script elsewhere.
        let entries = hooks.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let linked: Vec<_> =
            entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())).map(|it| it.path()).collect();
        let pointers = git.iter().map(|folder| folder.join("commondir"));

        let mut places = Vec::new();
        let mut add = |paths: &mut dyn Iterator<Item = PathBuf>, kind| {
            for path in paths {
                places.extend(Some(real(path.clone())).filter(|target| *target != path).map(|target| (target, kind)));
                places.push((path, kind));
            }
        };
        add(&mut { config }, Protection::Config);
        add(&mut { start_up }, Protection::StartUp);
        add(&mut hooks.into_iter().chain(linked), Protection::Hook);
        add(&mut git_config.into_iter(), Protection::GitConfig);
        add(&mut { pointers }, Protection::GitFolder);
        // A protected folder that contains the project, such as one in `PATH`, must not protect the whole project.
        places.retain(|(place, _)| !context.directory.starts_with(place));
        Self { places, git, disposable, context: context.clone() }
    }

    /// Whether the real `path` is temporary, or a tool can rebuild it.
    pub(super) fn is_disposable(&self, path: &Path, is_folder: bool) -> bool {
        disposable_paths(&self.disposable, &self.context).holds(path, is_folder)
    }

    /// What a file tool needs before it writes or deletes these real paths.
    pub(crate) fn needs<'a>(paths: impl Iterator<Item = &'a Path>, context: &Context) -> Vec<Need> {
        if context.confinement.mode == SandboxMode::Off {
            return Vec::new();
        }
        let paths: Vec<_> = paths.collect();
        let this = Self::new(context, |folder| paths.iter().any(|path| is_within(path, folder)));
        paths.into_iter().filter_map(|path| Some(this.kind_of(path)?.need(path, &[], context))).collect()
    }

    /// The protected files and folders, except those of other repositories.
    pub(super) fn places(&self) -> impl Iterator<Item = PathBuf> {
        self.places.iter().map(|(place, _)| place.clone())
    }

    /// Why the real `path` is protected. `None` if it is not.
    pub(super) fn kind_of(&self, path: &Path) -> Option<Protection> {
        if path.extension().is_some_and(|ending| ending == "sample") {
            return None;
        }
        let holds = |(place, kind): &&(PathBuf, Protection)| {
            let is_text = |name: &OsStr| *kind == Protection::Config && TEXT_FOLDERS.iter().any(|text| name == *text);
            is_within(path, place) && path.strip_prefix(place).is_ok_and(|way| !way.iter().next().is_some_and(is_text))
        };
        let name = path.file_name()?.to_str()?;
        let kind = match self.places.iter().find(holds) {
            Some((_, kind)) => return Some(*kind),
            None if name == ".git" && self.context.directory.starts_with(path.parent()?) => Protection::GitFolder,
            None => match self.way_in_git_folder(path) {
                Some(way) if way.iter().any(|it| it == "refs" || it == "logs") => return None,
                Some(_) if name == "hooks" || path.parent()?.ends_with("hooks") => Protection::Hook,
                Some(_) if name == "config" || name == "config.worktree" => Protection::GitConfig,
                _ => return None,
            },
        };
        // Test suites make repositories in temporary folders, and package managers in their caches.
        (is_under(path, &self.git) || !self.is_disposable(path, false)).then_some(kind)
    }

    /// The kind of a protected path inside `path`, which moving a folder to `path` would replace.
    pub(super) fn kind_beneath(&self, path: &Path) -> Option<Protection> {
        self.places.iter().find(|(place, _)| is_within(place, path)).map(|(_, kind)| *kind)
    }

    fn way_in_git_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let named = || path.ancestors().skip(1).find(|folder| folder.ends_with(".git"));
        let folder = self.git.iter().map(PathBuf::as_path).find(|folder| is_within(path, folder)).or_else(named)?;
        path.strip_prefix(folder).ok()
    }

    /// The settings that name a program and are in `after` but not in `before`. `None` if there are none, and an empty
    /// list if git cannot read `after`.
    pub(super) fn new_git_programs(&self, before: &[u8], after: &[u8]) -> Option<Vec<String>> {
        let git = Git::new(self.context.environment.clone());
        let added: Vec<_> = match git.program_settings(after) {
            Ok(after) if after.is_empty() => return None,
            Ok(after) => after.difference(&git.program_settings(before).unwrap_or_default()).cloned().collect(),
            Err(error) => {
                tracing::warn!(%error, "a new git config cannot be checked, so the user is asked");
                return Some(Vec::new());
            }
        };
        (!added.is_empty()).then_some(added)
    }
}
