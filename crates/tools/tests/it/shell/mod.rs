//! The `bash` tool, with real shells in a temporary project.

mod needs;
mod running;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cairn_protocol::{Question, Todo};
use cairn_tools::{
    Confinement, Context, Host, Instructions, Jobs, OutputLimits, Prepared, ToolFailure, ToolResult, Toolbox,
};
use cairn_workspace::Environment;
use cairn_workspace::process::{Children, Shell};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
struct Watcher {
    output: Mutex<String>,
    processes: Mutex<Vec<u32>>,
}

impl Host for Watcher {
    fn progress(&self, _: Option<&str>, new_output: &str) {
        self.output.lock().push_str(new_output);
    }

    fn process_started(&self, pid: u32, _: u64) {
        self.processes.lock().push(pid);
    }

    fn set_todos(&self, _: Vec<Todo>) -> BoxFuture<'_, Result<(), ToolFailure>> {
        unreachable!()
    }

    fn ask(&self, _: Vec<Question>) -> BoxFuture<'_, Result<Vec<Vec<String>>, ToolFailure>> {
        unreachable!()
    }

    fn instructions_for<'a>(&'a self, _: &'a Path) -> BoxFuture<'a, Vec<Instructions>> {
        unreachable!()
    }

    fn after_write<'a>(&'a self, _: &'a Path) -> BoxFuture<'a, Option<String>> {
        unreachable!()
    }
}

/// `home/project` with a few files, and a link `out` that leads to `home/private`.
struct World {
    context: Context,
    watcher: Arc<Watcher>,
    _root: tempfile::TempDir,
}

impl World {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let project = home.join("project");
        for file in ["project/a.txt", "project/.env", "project/sub/b.txt", "private/key"] {
            fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            fs::write(home.join(file), "text\n").unwrap();
        }
        std::os::unix::fs::symlink("../private", project.join("out")).unwrap();
        let environment = Environment::new([("PATH", "/usr/bin:/bin")], &home, &project);
        let watcher = Arc::new(Watcher::default());
        let context = Context {
            directory: project.clone(),
            worktree: project,
            shell: Shell::choose(None, &environment),
            children: Children::default(),
            confinement: Confinement::default(),
            jobs: Jobs::new(drop).of("ses_test".parse().unwrap()),
            environment,
            limits: OutputLimits::default(),
            tool_output: home.join("tool-output"),
            policy: Arc::default(),
            cancel: CancellationToken::new(),
            host: watcher.clone(),
        };
        Self { context, watcher, _root: root }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.context.directory.join(name)
    }

    async fn try_prepare(&self, args: Value) -> Result<Prepared, ToolFailure> {
        Toolbox::builtin().call("bash", &args.to_string())?.prepare(&self.context).await
    }

    async fn prepare(&self, command: &str) -> Prepared {
        self.try_prepare(json!({ "command": command })).await.unwrap()
    }

    async fn run_with(&self, args: Value) -> ToolResult {
        match self.try_prepare(args).await {
            Ok(prepared) => prepared.run(&self.context).await,
            Err(failure) => failure.into(),
        }
    }

    async fn run(&self, command: &str) -> ToolResult {
        self.run_with(json!({ "command": command })).await
    }
}
