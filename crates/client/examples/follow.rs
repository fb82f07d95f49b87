//! Prints what happens on a server: `cargo run -p cairn-client --example follow -- http://127.0.0.1:4096`.

use cairn_client::{Client, Error, Http, Update};
use cairn_protocol::EventKind;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "http://127.0.0.1:4096".into());
    let mut http = Http::new(&address)?;
    if let Ok(password) = std::env::var("CAIRN_SERVER_PASSWORD") {
        http = http.with_basic_auth("opencode", password);
    }
    let mut events = Client::new(http).global_events().await?;
    loop {
        match events.recv().await {
            // Debug formatting keeps a model's escape sequences away from the terminal.
            Update::Event(event) => match event.payload.kind {
                EventKind::SessionCreated(session) => println!("{}: {:?}", session.session_id, session.info.title),
                EventKind::SessionStatus { session_id, status } => println!("{session_id}: {status:?}"),
                EventKind::PartDelta { session_id, delta, .. } => println!("{session_id}: {delta:?}"),
                _ => {}
            },
            Update::Lost(error) => eprintln!("{error}"),
            Update::Restored => eprintln!("Connected again."),
        }
    }
}
