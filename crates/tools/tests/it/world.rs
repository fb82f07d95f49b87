//! A temporary project in which to call tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::BString;
use cairn_protocol::PermissionAction::{self, Allow, Ask};
use cairn_protocol::{PermissionRule, Question, Todo};
use cairn_tools::permission::{Need, Policy, Verdict, judge};
use cairn_tools::{
    Confinement, Context, Host, Instructions, Jobs, OutputLimits, Prepared, SavedOutputs, Status, ToolFailure,
    ToolResult, Toolbox,
};
use cairn_workspace::Environment;
use cairn_workspace::process::{Children, Shell};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Watcher {
    pub output: Mutex<String>,
    pub written: Mutex<Vec<PathBuf>>,
    pub processes: Mutex<Vec<u32>>,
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
        Box::pin(async { Vec::new() })
    }

    fn after_write<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Option<String>> {
        self.written.lock().push(path.to_owned());
        Box::pin(async { None })
    }
}

/// `home/project` with a few files, and a link `out` that leads to `home/private`.
pub(crate) struct World {
    pub context: Context,
    pub watcher: Arc<Watcher>,
    _root: tempfile::TempDir,
}

impl World {
    pub(crate) fn new() -> Self {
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
        let session: cairn_protocol::SessionId = "ses_test".parse().unwrap();
        let context = Context {
            directory: project.clone(),
            worktree: project,
            shell: Shell::choose(None, &environment),
            children: Children::default(),
            confinement: Confinement::default(),
            is_users_own: false,
            jobs: Jobs::new(drop).of(session.clone()),
            environment,
            limits: OutputLimits::default(),
            truncation: Default::default(),
            saved_outputs: SavedOutputs::new(home.join("tool-output"), &session),
            policy: Arc::default(),
            cancel: CancellationToken::new(),
            host: watcher.clone(),
        };
        let mut world = Self { context, watcher, _root: root };
        world.set_rules(&[]);
        world
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.context.directory.join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> BString {
        fs::read(self.path(name)).unwrap().into()
    }

    /// These rules, after the ones that every agent starts with.
    pub(crate) fn set_rules(&mut self, rules: &[(&str, &str, PermissionAction)]) {
        let defaults = [("*", "*", Allow), ("external_directory", "*", Ask), ("read", "*.env", Ask)];
        let rules =
            defaults.iter().chain(rules).map(|(name, pattern, action)| PermissionRule::new(*name, *pattern, *action));
        self.context.policy = Arc::new(Policy::new(rules.collect()));
    }

    pub(crate) async fn prepare_call(&self, tool: &str, args: Value) -> Result<Prepared, ToolFailure> {
        Toolbox::builtin().call(tool, &args.to_string())?.prepare(&self.context).await
    }

    /// The permissions that the rules do not simply grant to a call.
    pub(crate) async fn obstacles(&self, tool: &str, args: Value) -> Vec<String> {
        let needs = self.prepare_call(tool, args).await.unwrap().needs;
        let obstacle = |need: &Need| match judge(&self.context.policy, need) {
            Verdict::Allow => None,
            Verdict::Ask => Some(format!("ask {}", need.permission)),
            Verdict::Deny { .. } => Some(format!("deny {}", need.permission)),
        };
        needs.iter().filter_map(obstacle).collect()
    }

    /// Runs a call as if all that it needs were granted.
    pub(crate) async fn call(&self, tool: &str, args: Value) -> ToolResult {
        match self.prepare_call(tool, args).await {
            Ok(prepared) => prepared.run(&self.context).await,
            Err(failure) => failure.into(),
        }
    }
}

#[track_caller]
pub(crate) fn assert_fails(result: &ToolResult, cause: &str) {
    assert!(result.status == Status::Failed && result.output.contains(cause), "expected {cause:?}: {result:?}");
}
