//! Sharing, with a real hub behind a relay that can fail.

mod credentials;
mod failures;
mod left_out;
mod local;
mod publishing;
mod taken_back;
mod variables;

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use cairn_testkit::World;
use serde_json::json;

use crate::support::{Cairn, Ended, Running};

const TOKEN: &str = "the-token-of-the-hub";

#[derive(Clone, Copy, PartialEq)]
enum Relay {
    Passes,
    Answers(&'static str),
    /// The hub gets the request, and its answer is lost.
    LosesAnswers,
    /// To the hub at this port.
    Diverts(u16),
}

struct Hub {
    /// Of the relay. Links lead to the hub itself.
    address: String,
    relay: Arc<Mutex<Relay>>,
    _running: Running,
    world: World,
}

impl Hub {
    fn start() -> Self {
        let world = World::empty();
        let running =
            Running::start(world.program(&["hub", "--port", "0", "--storage", "stored"]).env("CAIRN_HUB_TOKEN", TOKEN));
        let (listener, relay) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Relay::Passes)));
        let (address, mode) = (format!("http://{}", listener.local_addr().unwrap()), relay.clone());
        let hub = running.address().replace("http://", "");
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (hub, mode) = (hub.clone(), *mode.lock().unwrap());
                thread::spawn(move || pass_on(client, &hub, mode));
            }
        });
        Self { address, relay, _running: running, world }
    }

    /// The content of every chunk in its storage.
    fn stored(&self) -> String {
        let files = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let chunks = files(self.world.path("stored/chunks")).flat_map(files);
        chunks.filter_map(|chunk| std::fs::read_to_string(chunk).ok()).collect()
    }

    fn set(&self, relay: Relay) {
        *self.relay.lock().unwrap() = relay;
    }

    /// Names the hub in the user's own config.
    fn serves(&self, world: &World) {
        let config = json!({"enterprise": {"url": self.address}});
        world.write(world.home().join(".config/cairn/cairn.json"), config.to_string());
    }
}

fn pass_on(mut client: TcpStream, hub: &str, mode: Relay) -> io::Result<()> {
    if let Relay::Answers(status) = mode {
        client.read_exact(&mut [0])?;
        write!(
            client,
            "HTTP/1.1 {status}\r\ncontent-type: text/html\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
        )?;
        return io::copy(&mut client, &mut io::sink()).map(drop);
    }
    let mut hub = match mode {
        Relay::Diverts(port) => TcpStream::connect(("127.0.0.1", port))?,
        _ => TcpStream::connect(hub)?,
    };
    let (mut from, mut to) = (client.try_clone()?, hub.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
    if mode == Relay::LosesAnswers {
        hub.read_exact(&mut [0])?;
    } else {
        io::copy(&mut hub, &mut client)?;
    }
    client.shutdown(Shutdown::Both)
}

fn with_token(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.program(arguments);
    command.env("CAIRN_HUB_TOKEN", TOKEN);
    command
}

fn cairn(world: &World, arguments: &[&str]) -> Ended {
    Running::start(&mut with_token(world, arguments)).wait()
}

#[track_caller]
fn link_in(text: &str) -> String {
    let link = text.split_whitespace().find(|word| word.starts_with("http://") && word.contains("/s/"));
    link.unwrap_or_else(|| panic!("there is no link in {text:?}")).to_owned()
}

fn only_session(world: &World) -> String {
    let sessions = world.sessions();
    assert_eq!(sessions.len(), 1);
    sessions[0]["id"].as_str().unwrap().to_owned()
}

/// The status and the body.
fn request(method: &str, url: &str) -> (u16, String) {
    request_with(method, url, "")
}

fn request_with(method: &str, url: &str, json: &str) -> (u16, String) {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
    let head = format!("host: {host}\r\ncontent-type: application/json\r\ncontent-length: {}", json.len());
    write!(stream, "{method} /{path} HTTP/1.0\r\n{head}\r\n\r\n{json}").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn log_at(link: &str) -> String {
    let (status, log) = request("GET", &format!("{link}/log.jsonl"));
    assert_eq!(status, 200, "{log}");
    log
}

fn is_gone(link: &str) -> bool {
    [link, &format!("{link}/log.jsonl")].iter().all(|url| request("GET", url).0 == 404)
}
