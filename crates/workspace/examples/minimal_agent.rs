//! The least that an agent can do with the benchmark's scripted model, to show how much of each figure no agent can avoid.
//!
//! `minimal_agent plain|guarded HOST:PORT PROMPT` sends the prompt, runs each command that the model asks for, and sends
//! the output back. It has no config, database, permission rules or undo, and never encodes a message twice. With
//! `guarded`, it also runs `git status` first, and runs the commands in Cairn's sandbox with a guard that allows everything.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use cairn_workspace::git::{Git, Repository};
use cairn_workspace::process::{Children, Command, Shell};
use cairn_workspace::sandbox::{Decision, Guard, Operation, Sandbox};
use cairn_workspace::{Environment, places};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const START: &str =
    r#"{"model":"m","stream":true,"tools":[{"type":"function","function":{"name":"bash"}}],"messages":["#;

/// What is read of an event of the answer.
#[derive(Deserialize)]
struct Event {
    choices: [Choice; 1],
}

#[derive(Deserialize)]
struct Choice {
    delta: Delta,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    #[serde(default)]
    tool_calls: Value,
}

struct AllowAll;

impl Guard for AllowAll {
    fn check(&self, _: &Operation, _: Option<&CancellationToken>) -> Decision {
        Decision::Allow
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [mode, address, prompt] = <[String; 3]>::try_from(env::args().skip(1).collect::<Vec<_>>())
        .map_err(|_| "usage: minimal_agent plain|guarded HOST:PORT PROMPT")?;
    let environment = Environment::new(env::vars_os(), env::var("HOME")?, env::current_dir()?);
    let mut sandbox = None;
    if mode == "guarded" {
        let repository = Repository::discover(environment.cwd()).ok_or("this is no git repository")?;
        Git::new(environment.clone()).short_status(&repository).await?;
        sandbox = Some(usual_sandbox(&environment)?);
    }
    let (shell, children) = (Shell::choose(None, &environment), Children::default());
    let mut connection = BufReader::new(TcpStream::connect(&address)?);
    connection.get_ref().set_nodelay(true)?;

    let mut body = format!("{START}{}", json!({"role": "user", "content": prompt}));
    loop {
        let (text, call) = ask(&mut connection, &body)?;
        println!("{text}");
        let Some((id, arguments)) = call else { break };
        let line = serde_json::from_str::<Value>(&arguments)?["command"].take();
        let program = shell.program(line.as_str().ok_or("the call has no command")?, environment.cwd(), &environment);
        let (command, mut output) = (Command::start_in(sandbox.as_ref(), None, &program, &children)?, Vec::new());
        command.finish(Duration::from_secs(60), &CancellationToken::new(), |bytes| output.extend(bytes)).await?;

        let call = json!({"id": id, "type": "function", "function": {"name": "bash", "arguments": arguments}});
        let answer = json!({"role": "assistant", "content": text, "tool_calls": [call]});
        let result = json!({"role": "tool", "tool_call_id": id, "content": String::from_utf8_lossy(&output)});
        body += &format!(",{answer},{result}");
    }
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

/// The answer's text, and the id and the arguments of its call. `body` lacks its closing brackets.
fn ask(connection: &mut BufReader<TcpStream>, body: &str) -> Result<(String, Option<(String, String)>)> {
    let head = format!("POST /v1/chat/completions HTTP/1.1\r\nhost: model\r\ncontent-length: {}", body.len() + 2);
    connection.get_mut().write_all([&head, "\r\n\r\n", body, "]}"].concat().as_bytes())?;
    let (mut text, mut id, mut arguments) = (String::new(), String::new(), String::new());
    for event in read_response(connection)?.lines().filter_map(|line| line.strip_prefix("data: ")) {
        // The last events have no delta.
        let Ok(Event { choices: [Choice { delta }] }) = serde_json::from_str(event) else { continue };
        text.extend(delta.content);
        id.extend(delta.tool_calls[0]["id"].as_str());
        arguments.extend(delta.tool_calls[0]["function"]["arguments"].as_str());
    }
    Ok((text, (!id.is_empty()).then_some((id, arguments))))
}

/// The body of a response in HTTP's chunked encoding.
fn read_response(connection: &mut BufReader<TcpStream>) -> Result<String> {
    let line =
        |connection: &mut BufReader<TcpStream>| connection.lines().next().transpose().map(Option::unwrap_or_default);
    while !line(connection)?.is_empty() {}
    let mut body = Vec::new();
    loop {
        let length = u64::from_str_radix(&line(connection)?, 16)?;
        connection.take(length).read_to_end(&mut body)?;
        line(connection)?;
        if length == 0 {
            return Ok(String::from_utf8(body)?);
        }
    }
}
