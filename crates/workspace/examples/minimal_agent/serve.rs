//! Answers the two requests that the benchmark sends to a server: one makes a session, and one prompts it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::session::Session;
use crate::{Result, Settings};

/// The sessions that are not in a turn, by id.
type Sessions<'a> = Mutex<HashMap<String, Session<'a>>>;

pub(crate) fn serve(settings: &Settings) -> Result<()> {
    let (listener, sessions) = (TcpListener::bind("127.0.0.1:0")?, &Sessions::default());
    println!("listening on http://{}", listener.local_addr()?);
    std::thread::scope(|scope| {
        for connection in listener.incoming() {
            let connection = connection?;
            scope.spawn(move || answer_all(settings, sessions, connection).unwrap_or_else(|it| eprintln!("{it}")));
        }
        Ok(())
    })
}

fn answer_all<'a>(settings: &'a Settings, sessions: &Sessions<'a>, connection: TcpStream) -> Result<()> {
    connection.set_nodelay(true)?;
    let mut connection = BufReader::new(connection);
    while let Some((path, body)) = read_request(&mut connection)? {
        let answer = match path.split('/').nth(2) {
            None => json!({"id": fastrand::u64(..).to_string()}),
            Some(id) => {
                let known = sessions.lock().remove(id);
                let mut session = known.map_or_else(|| Session::open(settings, id, true), Ok)?;
                let prompt = body["parts"][0]["text"].as_str().ok_or("the request has no prompt")?;
                let text = session.turn(prompt, |_| Err("the server runs no commands".into()))?;
                sessions.lock().insert(id.to_owned(), session);
                json!({"parts": [{"text": text}]})
            }
        };
        let answer = answer.to_string();
        let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{answer}", answer.len());
        connection.get_mut().write_all(response.as_bytes())?;
    }
    Ok(())
}

/// The path and the body. `None` once the client has closed the connection.
fn read_request(connection: &mut BufReader<TcpStream>) -> Result<Option<(String, Value)>> {
    let lines = connection.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = lines.collect::<std::io::Result<Vec<_>>>()?;
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(None) };
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).ok_or("the request has no body")?;
    Ok(Some((path.to_owned(), serde_json::from_reader(connection.take(length.parse()?))?)))
}
