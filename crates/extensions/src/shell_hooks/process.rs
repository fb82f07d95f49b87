//! Runs one hook's process. Dropping the future kills it, with all that it has started.

use std::time::Duration;

use cairn_config::ShellHook;
use cairn_workspace::Environment;
use cairn_workspace::process::{Children, PipeReader, Pipes, Program, find_program};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

/// For each of standard output and standard error. Standard output gets three times the input's size on top of this,
/// since a hook that redacts a result prints it back, and may escape more characters.
pub(super) const LARGEST_OUTPUT: usize = 1 << 20;
/// How long to read on after the hook has exited. A process that it left in the background may keep its pipes open.
const TRAILING: Duration = Duration::from_millis(100);
/// Slows a hook that floods its pipe.
const DISCARD_PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Exited {
    pub(super) code: i32,
    pub(super) stdout: String,
    pub(super) stderr: String,
    /// Standard output was over its limit.
    pub(super) is_cut: bool,
}

/// An error is the end of a sentence about why the hook failed.
pub(super) async fn run(
    hook: &ShellHook,
    input: &str,
    time_limit: Duration,
    environment: &Environment,
    children: &Children,
) -> Result<Exited, String> {
    let (mut child, Pipes { mut stdin, stdout, stderr }) =
        children.spawn(&program(hook, environment)).map_err(|error| error.to_string())?;
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let output_limit = LARGEST_OUTPUT + 3 * input.len();
    let exit = {
        let feed = async move {
            // A hook need not read its input, so a failed write is no error.
            drop(stdin.write_all(input.as_bytes()).await);
        };
        let talk = async {
            tokio::join!(feed, collect(stdout, &mut output, output_limit), collect(stderr, &mut errors, LARGEST_OUTPUT))
        };
        tokio::pin!(talk);
        let ended = async {
            tokio::select! {
                _ = &mut talk => child.wait().await,
                exit = child.wait() => {
                    drop(timeout(TRAILING, &mut talk).await);
                    exit
                }
            }
        };
        let late = |_| format!("it did not finish in {} s", time_limit.as_secs_f64());
        timeout(time_limit, ended).await.map_err(late)?.map_err(|error| error.to_string())?
    };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim().to_owned();
    Ok(Exited { code: exit.code(), stdout: text(&output), stderr: text(&errors), is_cut: output.len() > output_limit })
}

fn program(hook: &ShellHook, environment: &Environment) -> Program {
    let (folder, environment) = (&hook.folder, environment.clone().with_var("CAIRN", "1"));
    let environment = environment.with_var("CLAUDE_PROJECT_DIR", folder).with_var("PWD", folder);
    match &hook.args {
        Some(args) => Program::new(&hook.command, args, folder, &environment),
        None => {
            let shell = find_program("bash", folder, &environment).unwrap_or_else(|| "/bin/sh".into());
            Program::new(shell, ["-c", "--", &hook.command], folder, &environment)
        }
    }
}

/// Reads to the end, so that the hook never blocks on a full pipe, and stops keeping what it reads after the limit.
async fn collect(mut pipe: PipeReader, kept: &mut Vec<u8>, limit: usize) {
    let mut piece = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut piece).await {
        if kept.len() <= limit {
            kept.extend_from_slice(&piece[..length]);
        } else {
            sleep(DISCARD_PAUSE).await;
        }
    }
}
