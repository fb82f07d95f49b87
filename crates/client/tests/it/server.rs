use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use cairn_client::{Client, Http};

/// Gives each connection the next answer and closes it. Takes only requests without a body.
pub(crate) struct Canned {
    pub(crate) address: String,
    heads: Receiver<String>,
}

impl Canned {
    pub(crate) fn start(answers: Vec<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (sender, heads) = channel();
        std::thread::spawn(move || {
            for answer in answers {
                let (mut socket, _) = listener.accept().unwrap();
                let lines = BufReader::new(&socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
                sender.send(lines.collect::<Vec<_>>().join("\n")).unwrap();
                socket.write_all(answer.as_bytes()).unwrap();
            }
        });
        Self { address, heads }
    }

    pub(crate) fn client(&self) -> Client {
        Client::new(Http::new(&self.address).unwrap())
    }

    /// The request line and headers of the next request that was received.
    pub(crate) fn head(&self) -> String {
        self.heads.try_recv().unwrap()
    }
}

pub(crate) fn answer(status: u16, kind: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: {kind}\r\n\r\n{body}")
}
