//! No text before or after a denied command hides it from the rules. Commands are only judged, and never run.

#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use cairn_protocol::PermissionAction::{Allow, Deny};
use cairn_protocol::{PermissionRule, Question, Todo};
use cairn_tools::permission::{Policy, Verdict, judge};
use cairn_tools::{Context, Host, Instructions, Jobs, SavedOutputs, ToolFailure, Toolbox};
use cairn_workspace::Environment;
use cairn_workspace::process::Shell;
use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
static TOOLS: LazyLock<Toolbox> = LazyLock::new(Toolbox::builtin);
static CONTEXT: LazyLock<Context> = LazyLock::new(context);

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Globs are expanded, and the result should not depend on the machine's own folders.
    if text.contains('\0') || (text.contains('/') && text.contains(['*', '?'])) {
        return;
    }
    // A here-document or a backslash rightly takes in what follows, and a comment the rest of its line.
    if text.replace("\\\n", "").contains("<<") || text.ends_with('\\') {
        return check(&format!("touch made\n{text}"));
    }
    check(&format!("{text}\ntouch made"));
    if !text.contains('#') {
        check(&format!("{text} {} touch made", ["&&", "|", ";"][text.len() % 3]));
    }
    if !text.contains([' ', '\t', '\n', ';', '&', '|', '<', '>']) {
        check(&format!("a={text} touch made"));
        check(&format!(">a{text} touch made"));
    }
});

fn check(command: &str) {
    let call = TOOLS.call("bash", &serde_json::json!({ "command": command }).to_string()).unwrap();
    let prepared = RUNTIME.block_on(call.prepare(&CONTEXT)).unwrap();
    assert!(!prepared.is_read_only, "{command:?}");
    assert!(prepared.needs.iter().any(|need| judge(&CONTEXT.policy, need) != Verdict::Allow), "{command:?}");
}

fn context() -> Context {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
    let environment = Environment::new([("PATH", "/usr/bin:/bin")], &project, &project);
    let rules = vec![PermissionRule::new("*", "*", Allow), PermissionRule::new("bash", "touch *", Deny)];
    Context {
        directory: project.clone(),
        worktree: project.clone(),
        shell: Shell::choose(Some("bash"), &environment),
        environment,
        children: Default::default(),
        confinement: Default::default(),
        jobs: Jobs::new(drop).of("ses_fuzz".parse().unwrap()),
        limits: Default::default(),
        truncation: Default::default(),
        saved_outputs: SavedOutputs::new(project, &"ses_fuzz".parse().unwrap()),
        policy: Arc::new(Policy::new(rules)),
        cancel: Default::default(),
        is_users_own: false,
        host: Arc::new(Unused),
    }
}

struct Unused;

impl Host for Unused {
    fn progress(&self, _: Option<&str>, _: &str) {}

    fn process_started(&self, _: u32, _: u64) {}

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
