//! Terminals that clients open in a directory.

mod running;
mod scrollback;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cairn_protocol::{CreatePty, EventKind, InstalledShell, Pty, PtyId, PtyStatus, UpdatePty};
use cairn_workspace::process::{ProcessError, Program, find_program};
use cairn_workspace::{Environment, pty};
use parking_lot::Mutex;

pub use self::running::{Output, Terminal, Viewer};
use super::text;
use crate::{EngineError, ErrorKind, Instance, Result};

const MOST_RUNNING: usize = 64;
/// A terminal whose program has ended can still be viewed, so that a quick command's output is not lost.
const MOST_EXITED: usize = 8;
const POSIX_SHELLS: [&str; 6] = ["sh", "bash", "zsh", "dash", "ksh", "ash"];

/// Oldest first.
#[derive(Default)]
pub(super) struct Terminals(Mutex<Vec<Arc<Terminal>>>);

impl Instance {
    /// Those that run, oldest first.
    pub fn terminals(&self) -> Vec<Pty> {
        let all = self.services.terminals.0.lock();
        all.iter().filter(|terminal| is_running(terminal)).map(|terminal| terminal.info()).collect()
    }

    pub fn terminal(&self, id: &PtyId) -> Option<Arc<Terminal>> {
        self.services.terminals.0.lock().iter().find(|terminal| terminal.info.lock().id == *id).cloned()
    }

    pub async fn open_terminal(self: &Arc<Self>, request: CreatePty) -> Result<Pty> {
        let program = self.terminal_program(&request).await?;
        let (terminal, device, child) = {
            let mut all = self.services.terminals.0.lock();
            if all.iter().filter(|terminal| is_running(terminal)).count() >= MOST_RUNNING {
                let error = EngineError::new(ErrorKind::Unavailable, format!("{MOST_RUNNING} terminals are open."));
                return Err(error.with_hint("Close one.".to_owned()));
            }
            let (device, child) = pty::Terminal::open(&program, &self.commons.children).map_err(failure)?;
            let info = Pty {
                id: PtyId::new(self.commons.ids.seed()),
                title: request.title.unwrap_or_else(|| name_of(&program.name)),
                command: text(&program.name),
                args: program.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect(),
                cwd: text(&program.directory),
                status: PtyStatus::Running,
                pid: child.id().pid,
                exit_code: None,
            };
            let device = Arc::new(device);
            let terminal = Arc::new(Terminal::new(info, device.clone(), self.closed.child_token()));
            all.push(terminal.clone());
            (terminal, device, child)
        };
        let (info, instance) = (terminal.info(), self.clone());
        self.publish(EventKind::PtyCreated { info: info.clone() }).await;
        self.commons.tasks.spawn(async move {
            if let Some(exit_code) = terminal.run(device, child).await {
                instance.forget_old_terminals();
                instance.publish(EventKind::PtyExited { id: terminal.info().id, exit_code }).await;
            }
        });
        Ok(info)
    }

    pub async fn update_terminal(&self, terminal: &Terminal, update: UpdatePty) -> Result<Pty> {
        if let Some(size) = update.size {
            if size.rows == 0 || size.cols == 0 {
                return Err(EngineError::invalid("`size` must have at least one row and one column."));
            }
            terminal.resize(size.rows, size.cols)?;
        }
        if let Some(title) = update.title {
            terminal.info.lock().title = title;
        }
        self.publish(EventKind::PtyUpdated { info: terminal.info() }).await;
        Ok(terminal.info())
    }

    /// Hangs the terminal up, and ends what still runs in it.
    pub async fn close_terminal(&self, terminal: &Arc<Terminal>) {
        self.services.terminals.0.lock().retain(|other| !Arc::ptr_eq(other, terminal));
        terminal.removed.cancel();
        self.publish(EventKind::PtyDeleted { id: terminal.info().id }).await;
    }

    /// The shells that the system lists, and the user's own.
    pub fn shells(&self) -> Vec<InstalledShell> {
        let environment = &self.commons.environment;
        // Not every system has the file.
        let listed = std::fs::read_to_string("/etc/shells").unwrap_or_default();
        let paths = environment.var("SHELL").into_iter().chain(listed.lines().map(str::trim)).chain(["/bin/sh"]);
        let mut shells: Vec<InstalledShell> = Vec::new();
        for path in paths.filter(|path| path.starts_with('/') && is_installed(path, environment)) {
            if !shells.iter().any(|shell| shell.path == path) {
                let name = name_of(Path::new(path));
                shells.push(InstalledShell { path: path.into(), acceptable: POSIX_SHELLS.contains(&&*name), name });
            }
        }
        shells
    }

    async fn terminal_program(&self, request: &CreatePty) -> Result<Program> {
        let base = self.commons.environment.clone().with_var("TERM", "xterm-256color").with_var("CAIRN_TERMINAL", "1");
        let environment = request.env.iter().fold(base, |all, (name, value)| all.with_var(name, value));
        let directory: PathBuf = self.directory().join(request.cwd.as_deref().unwrap_or(".")).components().collect();
        let (name, args) = match request.command.as_deref().filter(|command| !command.is_empty()) {
            Some(command) => (command.to_owned(), request.args.clone()),
            None => {
                let configured = self.setup().await?.config().shell.clone();
                let usual = environment.var("SHELL").filter(|shell| is_installed(shell, &environment));
                let args = if request.args.is_empty() { vec!["-l".to_owned()] } else { request.args.clone() };
                (configured.unwrap_or_else(|| usual.unwrap_or("/bin/sh").to_owned()), args)
            }
        };
        Ok(Program::new(name, args, &directory, &environment.with_var("PWD", &directory)))
    }

    fn forget_old_terminals(&self) {
        let mut all = self.services.terminals.0.lock();
        let mut surplus = all.iter().filter(|terminal| !is_running(terminal)).count().saturating_sub(MOST_EXITED);
        all.retain(|terminal| {
            let is_forgotten = surplus > 0 && !is_running(terminal);
            surplus -= usize::from(is_forgotten);
            !is_forgotten
        });
    }
}

fn is_running(terminal: &Terminal) -> bool {
    terminal.info.lock().status == PtyStatus::Running
}

fn is_installed(program: &str, environment: &Environment) -> bool {
    find_program(program, Path::new("/"), environment).is_some()
}

fn name_of(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn failure(error: ProcessError) -> EngineError {
    let kind = match error {
        ProcessError::ShuttingDown | ProcessError::Io(_) => ErrorKind::Unavailable,
        _ => ErrorKind::Invalid,
    };
    EngineError::new(kind, error.to_string()).with_hint(error.hint())
}
