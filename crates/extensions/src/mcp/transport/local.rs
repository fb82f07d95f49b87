//! A server that runs as a child process.

use std::ffi::OsString;
use std::path::Path;

use cairn_workspace::path;
use cairn_workspace::process::{Child, PipeReader, PipeWriter, Program};
use cairn_workspace::worktree::Worktree;

use crate::mcp::endpoint::McpEndpoint;
use crate::mcp::error::ConnectError;
use crate::stderr::StderrTail;

/// How many bytes from the end of the server's standard error are kept.
const STDERR_KEPT: usize = 2048;
/// A shorter value is taken to be a setting such as `1` or `debug`, and is not masked.
const SHORTEST_KEY: usize = 8;

pub(super) struct ServerProcess {
    child: Child,
    stderr: StderrTail,
    /// The values of its `environment`, longest first. They are masked in its errors, which clients and the model see.
    keys: Vec<String>,
}

impl ServerProcess {
    pub(super) fn start(endpoint: &McpEndpoint) -> Result<(Self, (PipeReader, PipeWriter)), ConnectError> {
        let (config, options) = (&endpoint.config, &endpoint.options);
        // In a worktree, a server that is given a folder of the project must work on the copy.
        let copy = Worktree::containing(&options.environment, &options.directory);
        let in_copy = |given: &Path| {
            let copy = copy.as_ref().filter(|_| given.is_absolute())?;
            copy.in_copy(&path::real(given).ok()?)
        };
        let moved = |word: &String| {
            let flag = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1);
            let mut moved = OsString::from(&word[..flag]);
            moved.push(in_copy(word[flag..].as_ref()).unwrap_or_else(|| word[flag..].into()));
            moved
        };
        let mut environment = options.environment.clone();
        for (name, value) in &config.environment {
            environment = environment.with_var(name, moved(value));
        }
        let directory = path::absolute(config.cwd.as_deref().unwrap_or("."), &options.directory, environment.home());
        let (directory, mut words) = (in_copy(&directory).unwrap_or(directory), config.command.iter().map(moved));
        let program = Program::new(words.next().unwrap_or_default(), words, directory, &environment);
        let (child, pipes) =
            options.children.spawn(&program).map_err(|error| ConnectError::Failed(error.to_string()))?;
        let stderr = StderrTail::keep(pipes.stderr, STDERR_KEPT, |_| {});
        let mut keys: Vec<_> = config.environment.values().filter(|it| it.len() >= SHORTEST_KEY).cloned().collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        Ok((Self { child, stderr, keys }, (pipes.stdout, pipes.stdin)))
    }

    pub(super) async fn exited(&mut self) {
        drop(self.child.wait().await);
    }

    pub(super) async fn explain(&mut self, reason: String) -> String {
        let mask = |text: &str| self.keys.iter().fold(text.to_owned(), |text, key| text.replace(key, "***"));
        self.stderr.explain(&mut self.child, reason, mask).await
    }

    pub(super) async fn end(mut self) {
        self.child.end().await;
    }
}
