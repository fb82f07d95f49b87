//! The files that decide what runs later, outside the sandbox.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cairn_workspace::Disposable;
use cairn_workspace::git::{Git, Repository};

use super::{SandboxMode, is_under, is_within, real};
use crate::Context;
use crate::permission::Need;

const PERMISSION: &str = "protected";

/// In the directory and in each folder above it.
const CONFIG: [&str; 9] = [
    "cairn.json",
    "cairn.jsonc",
    "opencode.json",
    "opencode.jsonc",
    ".cairn",
    ".opencode",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
];
/// In a config folder, these hold only text.
const TEXT_FOLDERS: [&str; 5] = ["plans", "skill", "skills", "themes", ".gitignore"];
const START_UP: [&str; 20] = [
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
];
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update post-receive post-update \
    reference-transaction pre-auto-gc post-rewrite post-index-change";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Config,
    StartUp,
    Hook,
    /// Only its keys that name a program count.
    GitConfig,
    /// A git folder, or a file that says where one is.
    GitFolder,
}

impl Kind {
    pub(super) fn need(self, path: &Path, detail: &str, context: &Context) -> Need {
        let shown = if context.contains(path) { context.relative(path) } else { path.to_string_lossy().into_owned() };
        let what = match self {
            Self::Config => "sets up the agent's permissions, plugins and hooks",
            Self::StartUp => "is among your programs and start-up files",
            Self::Hook => "is among git's hooks",
            Self::GitConfig => "can name programs for git",
            Self::GitFolder => "tells git where its config and hooks are",
        };
        let reason =
            format!("{shown} {what}, so changing it can make a program run later, outside the sandbox.{detail}");
        Need::named(PERMISSION, shown).with("filepath", path.to_string_lossy()).with("reason", reason)
    }
}

/// Tells which paths are protected in one project.
pub(crate) struct Protected {
    /// Real paths. What lies in such a folder is protected too.
    places: Vec<(PathBuf, Kind)>,
    repository: Option<Repository>,
    git: Vec<PathBuf>,
    pub(super) disposable: Disposable,
    context: Context,
    hooks_path: OnceLock<Vec<PathBuf>>,
}

impl Protected {
    pub(super) fn new(context: &Context) -> Self {
        let (environment, home) = (&context.environment, context.environment.home());
        let repository = Repository::discover(&context.directory);
        let git: Vec<_> =
            repository.iter().flat_map(|it| [it.git_dir(), it.common_dir()]).map(|it| real(it.into())).collect();

        let in_folders =
            context.directory.ancestors().chain([home]).flat_map(|folder| CONFIG.map(|name| folder.join(name)));
        let global = [environment.dirs().config, environment.opencode_dirs().config];
        let config = in_folders.chain(global).chain(context.confinement.configured.files.iter().cloned());
        let programs = environment.var("PATH").into_iter().flat_map(std::env::split_paths);
        let programs = programs.filter(|it| it.is_absolute() && (context.contains(home) || !context.contains(it)));
        let start_up = START_UP.iter().map(|name| home.join(name)).chain(programs);
        // A hook may be a link to a script elsewhere.
        let hooks = git.iter().map(|folder| folder.join("hooks"));
        let linked = hooks.clone().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let linked = linked.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())).map(|entry| entry.path());
        let git_config = [home.join(".gitconfig"), environment.dirs().config.with_file_name("git").join("config")];
        let pointers = git.iter().map(|folder| folder.join("commondir"));

        let mut places = Vec::new();
        let mut add = |paths: &mut dyn Iterator<Item = PathBuf>, kind| {
            for path in paths {
                places.extend(path.canonicalize().ok().filter(|target| *target != path).map(|target| (target, kind)));
                places.push((path, kind));
            }
        };
        add(&mut { config }, Kind::Config);
        add(&mut { start_up }, Kind::StartUp);
        add(&mut hooks.chain(linked), Kind::Hook);
        add(&mut git_config.into_iter(), Kind::GitConfig);
        add(&mut { pointers }, Kind::GitFolder);
        // A folder of programs that holds the project is no reason to ask about the project.
        places.retain(|(place, _)| !context.directory.starts_with(place));
        let disposable = Disposable::new(&context.worktree, environment);
        Self { places, repository, git, disposable, context: context.clone(), hooks_path: Default::default() }
    }

    /// What a file tool needs before it writes or deletes these real paths.
    pub(crate) fn needs<'a>(paths: impl Iterator<Item = &'a Path>, context: &Context) -> Vec<Need> {
        if context.confinement.mode == SandboxMode::Off {
            return Vec::new();
        }
        let this = Self::new(context);
        paths.filter_map(|path| Some(this.kind_of(path)?.need(path, "", context))).collect()
    }

    /// The files and folders that are protected, but for those of other repositories.
    pub(super) fn places(&self) -> impl Iterator<Item = PathBuf> {
        let own = self.git.iter().flat_map(|folder| ["config", "config.worktree"].map(|name| folder.join(name)));
        self.places.iter().map(|(place, _)| place.clone()).chain(own)
    }

    /// For a real path, of a file or of anything that is moved or linked there. It may run git, once.
    pub(super) fn kind_of(&self, path: &Path) -> Option<Kind> {
        if path.extension().is_some_and(|ending| ending == "sample") {
            return None;
        }
        let holds = |(place, kind): &&(PathBuf, Kind)| {
            let is_text = |name: &OsStr| *kind == Kind::Config && TEXT_FOLDERS.iter().any(|text| name == *text);
            is_within(path, place) && path.strip_prefix(place).is_ok_and(|way| !way.iter().next().is_some_and(is_text))
        };
        let name = path.file_name()?.to_str()?;
        let kind = match self.places.iter().find(holds) {
            Some((_, Kind::StartUp)) if self.disposable.holds(path, false) && !path.ends_with("init.d") => return None,
            Some((_, kind)) => return Some(*kind),
            None if name == ".git" && self.context.directory.starts_with(path.parent()?) => Kind::GitFolder,
            None => match self.way_in_git_folder(path) {
                Some(way) if way.iter().any(|it| it == "refs" || it == "logs") => return None,
                Some(_) if name == "hooks" || path.parent()?.ends_with("hooks") => Kind::Hook,
                Some(_) if name == "config" || name == "config.worktree" => Kind::GitConfig,
                None if HOOKS.contains(name)
                    && HOOKS.split_whitespace().any(|hook| hook == name)
                    && self.is_in_hooks_path(path) =>
                {
                    Kind::Hook
                }
                _ => return None,
            },
        };
        // Test suites make repositories in temporary folders, and package managers in their caches.
        (is_under(path, &self.git) || !self.disposable.holds(path, false)).then_some(kind)
    }

    /// The kind of what moving a folder to `path` would replace.
    pub(super) fn kind_beneath(&self, path: &Path) -> Option<Kind> {
        self.places.iter().find(|(place, _)| is_within(place, path)).map(|(_, kind)| *kind)
    }

    fn way_in_git_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let named = || path.ancestors().skip(1).find(|folder| folder.ends_with(".git"));
        let folder = self.git.iter().map(PathBuf::as_path).find(|folder| is_within(path, folder)).or_else(named)?;
        path.strip_prefix(folder).ok()
    }

    /// husky points `core.hooksPath` at a folder named `_`, whose files run those in the folder above.
    fn is_in_hooks_path(&self, path: &Path) -> bool {
        let find = || {
            let git = Git::new(self.context.environment.clone());
            let found = self.repository.as_ref().map(|it| git.hooks_folders(it));
            found
                .into_iter()
                .flat_map(|found| found.inspect_err(|error| tracing::warn!(%error, "hooks are not known")))
                .flatten()
                .map(real)
                .collect()
        };
        let is_in = |folder: &PathBuf| {
            path.parent() == Some(folder) || (folder.ends_with("_") && path.parent() == folder.parent())
        };
        self.hooks_path.get_or_init(find).iter().any(is_in)
    }

    /// The settings that name a program and that `after` has and `before` lacks, for the user. It runs git.
    pub(super) fn new_git_programs(&self, before: &[u8], after: &[u8]) -> Option<String> {
        let git = Git::new(self.context.environment.clone());
        let settings = |content| git.program_settings(content);
        let added = match settings(after) {
            Ok(after) if after.is_empty() => return None,
            Ok(after) => after.difference(&settings(before).unwrap_or_default()).cloned().collect::<Vec<_>>(),
            Err(error) => return Some(format!(" Its new content could not be checked: {error}.")),
        };
        (!added.is_empty()).then(|| format!(" It would set {}.", added.join(", ")))
    }
}
