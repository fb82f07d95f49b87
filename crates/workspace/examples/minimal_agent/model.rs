//! A connection to the scripted model.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde::Deserialize;
use serde_json::Value;

use crate::Result;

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

pub(crate) struct Model(BufReader<TcpStream>);

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) text: String,
    /// These are empty if the model calls no tool.
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) arguments: String,
}

impl Model {
    pub(crate) fn connect(address: &str) -> Result<Self> {
        let connection = TcpStream::connect(address)?;
        connection.set_nodelay(true)?;
        Ok(Self(BufReader::new(connection)))
    }

    /// `messages` are JSON objects, each with a comma before it.
    pub(crate) fn ask(&mut self, messages: &str) -> Result<Answer> {
        let length = START.len() + messages.len() + 1;
        let head = format!("POST /v1/chat/completions HTTP/1.1\r\nhost: model\r\ncontent-length: {length}\r\n\r\n");
        self.0.get_mut().write_all([&head, START, &messages[1..], "]}"].concat().as_bytes())?;
        let mut answer = Answer::default();
        for event in read_response(&mut self.0)?.lines().filter_map(|line| line.strip_prefix("data: ")) {
            // The last events have no delta.
            let Ok(Event { choices: [Choice { delta }] }) = serde_json::from_str(event) else { continue };
            let call = &delta.tool_calls[0];
            answer.text.extend(delta.content);
            answer.id.extend(call["id"].as_str());
            answer.tool.extend(call["function"]["name"].as_str());
            answer.arguments.extend(call["function"]["arguments"].as_str());
        }
        Ok(answer)
    }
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
