//! Allows or refuses each path that a sandboxed command is about to change, and remembers the refusals.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cairn_protocol::PermissionAction::Deny;
use cairn_workspace::sandbox::{Decision, Guard, Operation, RenameKind};
use cairn_workspace::{file, places, process};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::access::{SandboxAccess, opens};
use super::protected::{Protected, Protection};
use super::{is_under, is_within};
use crate::{Asker, Context};

const MOST_REFUSALS: usize = 5;
const MOST_ANSWERS: usize = 1000;
/// A moved folder with more entries than this counts as holding a denied file.
const MOST_MOVED: usize = 100_000;
pub(super) const LARGEST_CONFIG: u64 = 1 << 20;
const KEY_USERS: [&str; 3] = ["ssh", "ssh-keygen", "gpg-agent"];
/// What a worktree may not change in the git folder that it shares with the original.
const ORIGINALS_OWN: [&str; 7] = ["config", "HEAD", "index", "hooks", "info/exclude", "refs/stash", "logs/refs/stash"];
/// Python and Cargo work without these and show no error, so refusing them is not reported.
const OPTIONAL: [&str; 3] = ["__pycache__", ".global-cache", ".package-cache"];

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub(super) enum Denial {
    #[display("a change to {}", _0.display())]
    Write(PathBuf),
    #[display("reading {}", _0.display())]
    Read(PathBuf),
    #[display("a connection to {}", _0.display())]
    Socket(PathBuf),
    #[display("a connection to Cairn's own port {_0}")]
    Port(u16),
    #[display("a change to {}, which an `edit` rule denies", _0.display())]
    Denied(PathBuf),
    #[display("a change to {}, for which permission was refused", _0.display())]
    Protected(PathBuf),
    #[display("a change to {}, which is in the original project and not in this worktree", _0.display())]
    Original(PathBuf),
}

impl Denial {
    /// Whether asking for access cannot help, in which case the model is not told how to ask.
    pub(super) fn is_final(&self) -> bool {
        matches!(self, Self::Denied(_) | Self::Protected(_) | Self::Port(_) | Self::Original(_))
    }
}

/// `None` if the guard must answer at once. Otherwise it may block until this token is cancelled.
type Waiting<'a> = Option<&'a CancellationToken>;

enum GuardStop {
    /// `None` refuses without a report, for cases that programs are known to handle.
    Refuse(Option<Denial>),
    NeedsTime,
}

impl From<Denial> for GuardStop {
    fn from(refusal: Denial) -> Self {
        Self::Refuse(Some(refusal))
    }
}

#[derive(Clone, Copy)]
enum PathChange<'a> {
    Content,
    Attributes,
    MakeFolder,
    Remove,
    /// What is at this other path is moved or linked there.
    Arrive(&'a Path),
}

pub(super) struct CommandGuard {
    access: SandboxAccess,
    context: Context,
    closed_ports: Vec<u16>,
    asker: Option<Arc<dyn Asker>>,
    protected: OnceLock<Protected>,
    /// The user's earlier answers, by the subject of the question.
    answers: Mutex<HashMap<String, bool>>,
    refused: Arc<Mutex<Vec<Denial>>>,
}

impl Guard for CommandGuard {
    fn check(&self, operation: &Operation, waiting: Waiting<'_>) -> Decision {
        match self.judge(operation, waiting) {
            Ok(()) => Decision::Allow,
            Err(GuardStop::NeedsTime) => Decision::NeedsTime,
            Err(GuardStop::Refuse(refusal)) => {
                let mut refused = self.refused.lock();
                let is_new = |refusal: &Denial| refused.len() < MOST_REFUSALS && !refused.contains(refusal);
                let refusal = refusal.filter(is_new);
                refused.extend(refusal);
                Decision::Refuse
            }
        }
    }
}

impl CommandGuard {
    pub(super) fn new(
        access: SandboxAccess,
        context: &Context,
        closed_ports: Vec<u16>,
        refused: Arc<Mutex<Vec<Denial>>>,
    ) -> Self {
        Self {
            access,
            context: context.detached(),
            closed_ports,
            asker: context.host.asker(&context.policy),
            protected: OnceLock::new(),
            answers: Mutex::default(),
            refused,
        }
    }

    fn protected(&self) -> &Protected {
        let may_be_written = |folder: &Path| {
            self.is_in_project(folder)
                || self.access.may_change(folder, &self.context.policy)
                || self.access.leads_to_writable(folder)
        };
        self.protected.get_or_init(|| Protected::new(&self.context, may_be_written))
    }

    fn judge(&self, operation: &Operation, waiting: Waiting<'_>) -> Result<(), GuardStop> {
        let change = |path: &PathBuf, change| self.change(path, change, waiting);
        let refuse_if = |is_closed, refusal: Denial| if is_closed { Err(refusal.into()) } else { Ok(()) };
        match operation {
            Operation::Write(path) | Operation::Create { path, is_folder: false } => change(path, PathChange::Content),
            Operation::Create { path, is_folder: true } => change(path, PathChange::MakeFolder),
            Operation::SetMode { path, .. } | Operation::SetAttributes(path) => change(path, PathChange::Attributes),
            Operation::Remove(path) => change(path, PathChange::Remove),
            Operation::Link { from, to } => {
                // The new name would be a way to change the file. Programs copy where they cannot link.
                self.change(from, PathChange::Content, None).map_err(|_| GuardStop::Refuse(None))?;
                change(to, PathChange::Arrive(from))
            }
            Operation::Rename { from, to, kind } => {
                change(from, if *kind == RenameKind::Exchange { PathChange::Arrive(to) } else { PathChange::Remove })?;
                change(to, PathChange::Arrive(from))?;
                self.move_contents(from, to, waiting)
            }
            Operation::Read { path, thread } => {
                let is_closed = self.access.is_unreadable(path) && path.is_file() && !self.is_key_in_use(path, *thread);
                refuse_if(is_closed, Denial::Read(path.clone()))
            }
            Operation::ConnectToSocket(path) => {
                refuse_if(is_under(path, &self.access.closed_sockets) && path.exists(), Denial::Socket(path.clone()))
            }
            Operation::ConnectToPort(port) => refuse_if(self.closed_ports.contains(port), Denial::Port(*port)),
        }
    }

    fn change(&self, path: &Path, change: PathChange<'_>, waiting: Waiting<'_>) -> Result<(), GuardStop> {
        // Writes to system folders are left to Landlock.
        if places::SYSTEM_FOLDERS.iter().any(|folder| is_within(path, Path::new(folder))) && !self.is_in_project(path) {
            return Ok(());
        }
        let Err(refusal) = self.check_place(path, change) else { return self.check_protected(path, change, waiting) };
        // A call that fails anyway keeps its own error, on which programs such as `mkdir -p` rely.
        let fails_anyway = match change {
            PathChange::MakeFolder if path.symlink_metadata().is_ok() => true,
            PathChange::Remove | PathChange::Attributes => path.symlink_metadata().is_err(),
            _ => !path.parent().is_some_and(Path::exists),
        };
        let is_optional =
            path.iter().any(|name| OPTIONAL.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())));
        // Report a refused lock file as the file that it locks, since allowing that allows the lock too.
        let refusal = match refusal {
            Denial::Write(lock)
                if lock.extension().is_some_and(|it| it == "lock") && lock.with_extension("").is_file() =>
            {
                Denial::Write(lock.with_extension(""))
            }
            other => other,
        };
        if fails_anyway { Ok(()) } else { Err(GuardStop::Refuse((!is_optional).then_some(refusal))) }
    }

    /// Whether one of the system's own programs reads a key to connect or to sign for git.
    fn is_key_in_use(&self, path: &Path, thread: u32) -> bool {
        let is_installed =
            |program: &Path| !self.is_in_project(program) && !self.access.may_change(program, &self.context.policy);
        is_under(path, &self.access.git_keys)
            && process::executable_of(thread)
                .is_ok_and(|program| KEY_USERS.iter().any(|name| program.ends_with(name)) && is_installed(&program))
    }

    fn is_in_project(&self, path: &Path) -> bool {
        is_under(path, &self.access.project) || is_under(path, &self.access.git)
    }

    fn check_place(&self, path: &Path, change: PathChange<'_>) -> Result<(), Denial> {
        let access = &self.access;
        let is_moved = matches!(change, PathChange::Remove | PathChange::Arrive(_));
        let touches = |closed: &PathBuf| match is_within(path, closed) {
            true => {
                let is_project =
                    access.project.iter().any(|folder| is_within(folder, closed) && is_within(path, folder));
                !is_project && !access.opened.iter().any(|open| is_within(open, closed) && opens(open, path))
            }
            false => is_moved && is_within(closed, path) && closed.exists(),
        };
        let is_allowed = if access.own.iter().chain(&access.unreadable).any(touches) {
            false
        } else if self.belongs_to_original(path) {
            return Err(Denial::Original(path.to_owned()));
        } else if self.is_in_project(path) && !access.is_read_only {
            let is_folder = matches!(change, PathChange::MakeFolder) || (self.access.denies_edits && path.is_dir());
            return if self.is_denied(path, is_folder) { Err(Denial::Denied(path.to_owned())) } else { Ok(()) };
        } else {
            access.may_change(path, &self.context.policy)
                || (matches!(change, PathChange::MakeFolder) && access.leads_to_writable(path))
        };
        if is_allowed { Ok(()) } else { Err(Denial::Write(path.to_owned())) }
    }

    /// Whether the command works in a copy, and `path` is the original's. The two share git's objects, branches and tags.
    fn belongs_to_original(&self, path: &Path) -> bool {
        let Some(root) = &self.access.original else { return false };
        let shared = self.access.git.last().filter(|common| !is_under(common, &self.access.project));
        match shared.and_then(|common| path.strip_prefix(common).ok()) {
            Some(inside) => ORIGINALS_OWN.iter().any(|own| inside.with_extension("").starts_with(own)),
            None => is_within(path, root) && !self.is_in_project(path),
        }
    }

    fn is_denied(&self, path: &Path, is_folder: bool) -> bool {
        if !self.access.denies_edits {
            return false;
        }
        // A rule for `*.lock` is not meant for git's own files.
        let judged =
            self.access.git.iter().find(|git| is_within(path, git)).map_or(path.to_owned(), |git| git.join("HEAD"));
        let value = self.context.relative(&judged) + if is_folder { "/" } else { "" };
        self.context.policy.decide("edit", &value) == Deny && !self.protected().is_disposable(path, is_folder)
    }

    /// Moving a folder changes every path in it.
    fn move_contents(&self, from: &Path, to: &Path, waiting: Waiting<'_>) -> Result<(), GuardStop> {
        if !self.access.denies_edits || !from.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(());
        }
        let waiting = waiting.ok_or(GuardStop::NeedsTime)?;
        let is_free = |path: &Path| !self.is_in_project(path) || self.protected().is_disposable(path, true);
        let (mut ahead, mut count) = (Vec::from_iter((!is_free(from) || !is_free(to)).then(PathBuf::new)), 0);
        while let Some(way) = ahead.pop() {
            for entry in from.join(&way).read_dir().into_iter().flatten().flatten() {
                let (way, is_folder) = (way.join(entry.file_name()), entry.file_type().is_ok_and(|it| it.is_dir()));
                count += 1;
                let is_denied = |path: &PathBuf| self.is_in_project(path) && self.is_denied(path, is_folder);
                if let Some(path) = [from.join(&way), to.join(&way)].into_iter().find(is_denied) {
                    return Err(Denial::Denied(path).into());
                } else if count > MOST_MOVED || waiting.is_cancelled() {
                    return Err(Denial::Denied(from.to_owned()).into());
                }
                ahead.extend(is_folder.then_some(way));
            }
        }
        Ok(())
    }

    fn check_protected(&self, path: &Path, change: PathChange<'_>, waiting: Waiting<'_>) -> Result<(), GuardStop> {
        let protected = self.protected();
        let kind = match change {
            PathChange::MakeFolder => None,
            // Deleting a config file removes an agent's restrictions. Deleting a hook cannot make anything run.
            PathChange::Remove => protected.kind_of(path).filter(|kind| *kind == Protection::Config && path.exists()),
            PathChange::Attributes => {
                protected.kind_of(path).filter(|kind| *kind == Protection::Hook && path.is_file())
            }
            PathChange::Content => protected.kind_of(path),
            PathChange::Arrive(_) => protected.kind_of(path).or_else(|| protected.kind_beneath(path)),
        };
        let is_opened = |opened: &PathBuf| is_within(path, opened) && protected.kind_of(opened).is_some();
        let Some(kind) = kind.filter(|_| !self.access.opened.iter().any(is_opened)) else { return Ok(()) };
        let waiting = waiting.ok_or(GuardStop::NeedsTime)?;

        let read = |file: &Path| file::read(file, LARGEST_CONFIG).ok().flatten();
        let settings = match change {
            PathChange::Arrive(from) if kind == Protection::GitConfig && !from.is_symlink() => match read(from) {
                Some(after) => match protected.new_git_programs(&read(path).unwrap_or_default(), &after) {
                    Some(settings) => settings,
                    None => return Ok(()),
                },
                None => Vec::new(),
            },
            _ => Vec::new(),
        };
        let need = kind.need(path, &settings, &self.context);
        // A tool that installs hooks writes a dozen, so one answer holds for their folder.
        let subject = if kind == Protection::Hook { path.parent().unwrap_or(path) } else { path };
        let key = format!("{} {settings:?}", subject.display());
        let known = self.answers.lock().get(&key).copied();
        let agrees = known.unwrap_or_else(|| self.asker.as_ref().is_some_and(|asker| asker.allows(need, waiting)));
        let mut answers = self.answers.lock();
        if answers.len() < MOST_ANSWERS {
            answers.insert(key, agrees);
        }
        if agrees { Ok(()) } else { Err(Denial::Protected(path.to_owned()).into()) }
    }
}
