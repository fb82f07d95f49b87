//! A client small enough to show exactly what arrived, and when.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use cairn_testkit::ScriptedModel;
use serde_json::Value;

pub(crate) struct Exchange {
    stream: TcpStream,
    seen: Vec<u8>,
}

pub(crate) fn send(model: &ScriptedModel, method: &str, path: &str, body: &Value) -> Exchange {
    let mut stream = TcpStream::connect(model.origin().trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let body = body.to_string();
    // HTTP/1.0 keeps chunk sizes out of the answer.
    let head = format!("{method} {path} HTTP/1.0\r\nanthropic-version: 2023-06-01\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    Exchange { stream, seen: Vec::new() }
}

pub(crate) fn post(model: &ScriptedModel, path: &str, body: &Value) -> String {
    send(model, "POST", path, body).all()
}

impl Exchange {
    /// All that has arrived once `text` has.
    pub(crate) fn until(&mut self, text: &str) -> String {
        while !String::from_utf8_lossy(&self.seen).contains(text) {
            let mut buffer = [0; 4096];
            let read = self.stream.read(&mut buffer).unwrap();
            assert!(read > 0, "the answer ended without {text:?}");
            self.seen.extend(&buffer[..read]);
        }
        String::from_utf8_lossy(&self.seen).into_owned()
    }

    pub(crate) fn all(mut self) -> String {
        self.stream.read_to_end(&mut self.seen).unwrap();
        String::from_utf8_lossy(&self.seen).into_owned()
    }
}
