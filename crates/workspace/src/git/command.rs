//! Starts git processes. No other module does.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::Environment;
use crate::program::find_program;

pub const TIMEOUT: Duration = Duration::from_secs(60);

pub const MAX_OUTPUT_BYTES: usize = 32 << 20;

const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// These override every config file, so that output has one form and hooks and monitors never run.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "color.ui=false",
    "diff.autoRefreshIndex=true",
    "diff.relative=false",
    "diff.suppressBlankEmpty=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.allow=never",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not installed")]
    NotInstalled,
    #[error("git {command} failed: {message}")]
    Failed { command: &'static str, code: Option<i32>, message: String },
    #[error("git {command} did not finish within {} seconds", TIMEOUT.as_secs())]
    TimedOut { command: &'static str },
    #[error("git {command} printed more than {} MB", MAX_OUTPUT_BYTES >> 20)]
    TooMuchOutput { command: &'static str },
    #[error("could not run git: {0}")]
    Io(#[from] io::Error),
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::NotInstalled => Some("Install git, or add its folder to PATH.".into()),
            Self::TimedOut { .. } | Self::TooMuchOutput { .. } => {
                Some("Add large or generated files to .gitignore, or commit part of the changes.".into())
            }
            Self::Failed { .. } | Self::Io(_) => None,
        }
    }
}

pub(super) struct Output {
    pub(super) bytes: Vec<u8>,
    /// Whether git was stopped at [`MAX_OUTPUT_BYTES`].
    pub(super) cut: bool,
}

/// A git process about to run. Dropping its future kills it.
pub(crate) struct GitCall<'a> {
    name: &'static str,
    command: Command,
    directory: &'a Path,
    input: &'a [u8],
}

impl<'a> GitCall<'a> {
    pub(crate) fn new(environment: &Environment, directory: &'a Path, name: &'static str) -> Self {
        // With a full path, the process starts without this one being forked.
        let program = find_program("git", Path::new("/"), environment);
        let mut command = Command::new(program.unwrap_or_else(|| "git".into()));
        command
            .env_clear()
            .envs(environment.vars().filter(|(name, _)| !name.as_bytes().starts_with(b"GIT_")))
            .env("HOME", environment.home())
            .envs([("LC_ALL", "C"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_NO_LAZY_FETCH", "1")])
            .args(["--no-pager", "--no-optional-locks", "--literal-pathspecs"])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .arg(name)
            .current_dir(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Self { name, command, directory, input: &[] }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets these config keys to the empty string. It uses variables, since `-c` cannot take a key that contains `=`.
    pub(super) fn emptying(mut self, keys: &[impl AsRef<OsStr>]) -> Self {
        self.command.env("GIT_CONFIG_COUNT", keys.len().to_string());
        for (number, key) in keys.iter().enumerate() {
            self.command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), "");
        }
        self
    }

    pub(crate) fn index(mut self, file: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", file);
        self
    }

    /// Uses `folder`, if given, in place of the repository's own object folder.
    pub(crate) fn objects(mut self, folder: Option<&Path>) -> Self {
        self.command.envs(folder.map(|folder| ("GIT_OBJECT_DIRECTORY", folder)));
        self
    }

    pub(crate) fn input(mut self, input: &'a [u8]) -> Self {
        self.input = input;
        self
    }

    /// Works on the git folder that it runs in, whoever owns it and wherever its working tree is.
    pub(crate) fn in_git_folder(self) -> Self {
        let folder = self.directory;
        self.with_git_folder(folder)
    }

    /// Works on the git folder `folder`, whoever owns it, with the folder that it runs in as the working tree.
    pub(crate) fn with_git_folder(mut self, folder: &Path) -> Self {
        self.command.envs([("GIT_DIR", folder), ("GIT_WORK_TREE", self.directory)]);
        self
    }

    /// [`output`](Self::output) for a thread that may block.
    pub(crate) fn output_blocking(self) -> Result<Vec<u8>, Error> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.output())
    }

    pub(super) async fn output(self) -> Result<Vec<u8>, Error> {
        let command = self.name;
        let output = self.output_or_start().await?;
        if output.cut { Err(Error::TooMuchOutput { command }) } else { Ok(output.bytes) }
    }

    /// The output as trimmed text. `None` for exit status 1, which git's queries use for "no result".
    pub(super) async fn answer(self) -> Result<Option<String>, Error> {
        match self.output().await {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned())),
            Err(Error::Failed { code: Some(1), .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn output_or_start(self) -> Result<Output, Error> {
        let command = self.name;
        tokio::time::timeout(TIMEOUT, self.run()).await.map_err(|_| Error::TimedOut { command })?
    }

    async fn run(mut self) -> Result<Output, Error> {
        let mut child = self.command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if self.directory.is_dir() => Error::NotInstalled,
            kind => Error::Io(io::Error::new(kind, format!("{}: {error}", self.directory.display()))),
        })?;
        let (stdin, stdout, mut stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            let Some(mut stdin) = stdin else { return Ok(()) };
            match stdin.write_all(self.input).await {
                // Git stopped reading; its status says why.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                result => result,
            }
        };
        let errors = async {
            let message = read(stderr.as_mut(), MAX_MESSAGE_BYTES).await?;
            if let Some(rest) = &mut stderr {
                tokio::io::copy(rest, &mut tokio::io::sink()).await?;
            }
            Ok(message)
        };
        // Reading closes the pipe at the cap, which ends git.
        let ((), mut bytes, message) = tokio::try_join!(feed, read(stdout, MAX_OUTPUT_BYTES + 1), errors)?;
        let status = child.wait().await?;
        let cut = bytes.len() > MAX_OUTPUT_BYTES;
        bytes.truncate(MAX_OUTPUT_BYTES);
        if cut || status.success() {
            return Ok(Output { bytes, cut });
        }
        let message = String::from_utf8_lossy(&message).trim().to_owned();
        let message = if message.is_empty() { status.to_string() } else { message };
        Err(Error::Failed { command: self.name, code: status.code(), message })
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, cap: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(cap as u64).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
