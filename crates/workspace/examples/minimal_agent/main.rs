//! The least that an agent can do with the benchmark's scripted model, to show how much of each figure no agent can avoid.
//!
//! It sends a prompt, makes each call that the model asks for, and appends the messages to a file. It has no config,
//! database, permission rules or undo, and never encodes a message twice. Its arguments are `run PROMPT`,
//! `continue PROMPT` or `serve`, and the variable `MODEL_ADDRESS` holds the model's `HOST:PORT`. Given only a folder, it
//! stands in for a terminal interface: it prints the model's name, and waits while the terminal echoes the keys.
//!
//! With `GUARDED=1` it also does what Cairn must. In a small repository, `run` starts with `git status`. Commands run in
//! Cairn's sandbox with a guard that allows everything. The file is flushed after the prompt, before a change and at the
//! end of the turn. An edited file is replaced in one step, and flushed.

mod model;
mod serve;
mod session;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use cairn_workspace::git::{Git, Repository};
use cairn_workspace::process::{Children, Command, Shell};
use cairn_workspace::sandbox::{Decision, Guard, Operation, Sandbox};
use cairn_workspace::{Environment, places};
use tokio_util::sync::CancellationToken;

use self::session::Session;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Settings {
    environment: Environment,
    model: String,
    is_guarded: bool,
}

struct AllowAll;

impl Guard for AllowAll {
    fn check(&self, _: &Operation, _: Option<&CancellationToken>) -> Decision {
        Decision::Allow
    }
}

fn main() -> Result<()> {
    let settings = Settings {
        environment: Environment::new(env::vars_os(), env::var("HOME")?, env::current_dir()?),
        model: env::var("MODEL_ADDRESS")?,
        is_guarded: env::var("GUARDED").is_ok_and(|value| value == "1"),
    };
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, ..] if command == "serve" => serve::serve(&settings),
        [command, prompt] if command == "run" || command == "continue" => run(&settings, prompt, command == "run"),
        [_folder] => {
            println!("Scripted");
            Ok(io::copy(&mut io::stdin(), &mut io::sink()).map(drop)?)
        }
        _ => Err("usage: minimal_agent run PROMPT | continue PROMPT | serve | FOLDER".into()),
    }
}

fn run(settings: &Settings, prompt: &str, is_new: bool) -> Result<()> {
    let (environment, runtime) =
        (&settings.environment, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    if settings.is_guarded && is_new {
        let repository = Repository::discover(environment.cwd()).ok_or("this is no git repository")?;
        if repository.is_small() {
            runtime.block_on(Git::new(environment.clone()).short_status(&repository))?;
        }
    }
    let sandbox = settings.is_guarded.then(|| usual_sandbox(environment)).transpose()?;
    let (shell, children) = (Shell::choose(None, environment), Children::default());
    let run_command = async |line: &str| {
        let program = shell.program(line, environment.cwd(), environment);
        let (command, mut output) = (Command::start_in(sandbox.as_ref(), None, &program, &children)?, Vec::new());
        command.finish(Duration::from_secs(60), &CancellationToken::new(), |bytes| output.extend(bytes)).await?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    };
    let mut session = Session::open(settings, "messages", is_new)?;
    println!("{}", session.turn(prompt, |line| runtime.block_on(run_command(line)))?);
    children.end_all_blocking();
    Ok(())
}

/// It can write to the project and the temporary folders, and cannot read Cairn's data.
fn usual_sandbox(environment: &Environment) -> Result<Sandbox> {
    let dirs = environment.dirs();
    fs::create_dir_all(dirs.sockets())?;
    Ok(Sandbox {
        writable: places::temporary_folders(environment)
            .into_iter()
            .chain([environment.cwd()])
            .map(Into::into)
            .collect(),
        closed_sockets: vec![dirs.sockets()],
        unreadable: vec![dirs.data],
        network: true,
        guard: Some(Arc::new(AllowAll)),
        ..Sandbox::default()
    })
}
