//! Sends this process's events to the other processes, and publishes theirs here.
//!
//! A line holds an event's directory, its project and the event, each as JSON and separated by tabs. An empty line says
//! that the sender is shutting down. A connection that ends without it has lost events, or its sender has died.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cairn_engine::{Envelope, EventReach, Missed, Origin, Subscription};
use cairn_protocol::EventKind;
use cairn_workspace::local_socket::{LocalStream, SocketFolder};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::AbortHandle;

use super::socket::{self, EVENTS, GREETING};
use crate::app::App;

/// A process that is further behind than this many bytes is disconnected, and then has its clients reload.
const LONGEST_BACKLOG: usize = 32 << 20;
const LONGEST_LINE: u64 = 256 << 20;
/// A process that is killed may close its sockets a moment before it releases its locks.
const TIME_TO_DIE: Duration = Duration::from_millis(30);
/// On a busy machine, it may keep its locks for this long. So its sessions are looked for a second time.
const LONGEST_TIME_TO_DIE: Duration = Duration::from_secs(2);

/// The connection to a process that gets this one's events.
struct Recipient {
    unsent: mpsc::UnboundedSender<(Bytes, OwnedSemaphorePermit)>,
    /// A permit for each byte that may still be added to `unsent`.
    room: Arc<Semaphore>,
    writer: AbortHandle,
}

impl Recipient {
    fn connect(app: &App, folder: Arc<SocketFolder>, name: String) -> Self {
        let (unsent, mut to_write) = mpsc::unbounded_channel::<(Bytes, OwnedSemaphorePermit)>();
        let write = async move {
            let Some(mut stream) = folder.connect(&name, EVENTS).await? else { return Ok(()) };
            while let Some((lines, _room)) = to_write.recv().await {
                stream.write_all(&lines).await?;
            }
            stream.write_all(b"\n").await
        };
        let report = |error: io::Error| tracing::debug!(%error, "another process takes no more events");
        let writer = app.tasks.spawn(async move { write.await.unwrap_or_else(report) }).abort_handle();
        Self { unsent, room: Arc::new(Semaphore::new(LONGEST_BACKLOG)), writer }
    }

    /// Returns whether the connection is still open.
    fn send(&self, lines: &Bytes) -> bool {
        let room = self.room.clone().try_acquire_many_owned(lines.len().min(LONGEST_BACKLOG / 2) as u32);
        let is_open = room.is_ok_and(|room| self.unsent.send((lines.clone(), room)).is_ok());
        if !is_open {
            self.writer.abort();
        }
        is_open
    }
}

/// Runs until the bus is closed. It looks for new processes whenever it has something to send, and never in between.
pub(super) async fn send(app: App, folder: Arc<SocketFolder>, own_name: String, mut subscription: Subscription) {
    let mut recipients = HashMap::<String, Recipient>::new();
    loop {
        let batch = tokio::select! {
            batch = subscription.next() => match batch {
                Ok(batch) if batch.is_empty() => return,
                Ok(batch) if batch.iter().all(|event| event.reach != EventReach::AllProcesses) => continue,
                Ok(batch) => batch,
                Err(Missed) => {
                    recipients.drain().for_each(|(_, recipient)| recipient.writer.abort());
                    continue;
                }
            },
            () = app.greeted.notified() => Vec::new(),
        };
        let names = folder.names().inspect_err(|error| tracing::warn!(%error, "cannot list the other processes"));
        for name in names.into_iter().flatten().filter(|name| *name != own_name) {
            recipients.entry(name).or_insert_with_key(|name| Recipient::connect(&app, folder.clone(), name.clone()));
        }
        if !recipients.is_empty() && !batch.is_empty() {
            let lines = lines_of(&batch);
            recipients.retain(|_, recipient| recipient.send(&lines));
        }
    }
}

fn lines_of(batch: &[Arc<Envelope>]) -> Bytes {
    let line = |event: &Arc<Envelope>| {
        let origin = event.origin.as_ref().filter(|_| event.reach == EventReach::AllProcesses)?;
        Some(format!("{}\t{}\t{}\n", json!(origin.directory), json!(origin.project), event.json))
    };
    batch.iter().filter_map(line).collect::<String>().into()
}

pub(super) async fn receive(app: &App, stream: LocalStream) {
    let Err(error) = publish_lines(app, stream).await else { return };
    tracing::info!(%error, "the events of another process have stopped");
    recover_after(app, TIME_TO_DIE).await;
    greet_owners(app).await;
    app.engine.bus().publish(None, [EventKind::ServerReload {}]);
    recover_after(app, LONGEST_TIME_TO_DIE).await;
}

async fn recover_after(app: &App, pause: Duration) {
    tokio::time::sleep(pause).await;
    if let Err(error) = app.engine.recover_sessions().await {
        tracing::warn!(%error, "cannot look for the sessions of a process that has died");
    }
}

async fn publish_lines(app: &App, stream: LocalStream) -> io::Result<()> {
    let (mut reader, mut last_origin) = (BufReader::new(stream), None::<Arc<Origin>>);
    loop {
        let mut line = String::new();
        (&mut reader).take(LONGEST_LINE).read_line(&mut line).await?;
        let mut fields = match line.strip_suffix('\n').ok_or(io::ErrorKind::UnexpectedEof)? {
            "" => return Ok(()),
            line => line.splitn(3, '\t'),
        };
        let mut field = || fields.next().ok_or(io::ErrorKind::InvalidData);
        let origin = Origin { directory: serde_json::from_str(field()?)?, project: serde_json::from_str(field()?)? };
        let origin = last_origin.take().filter(|last| **last == origin).unwrap_or_else(|| Arc::new(origin));
        app.engine.bus().publish_received(last_origin.insert(origin).clone(), field()?.to_owned());
    }
}

/// Has the owners of sessions connect now, and not only with their next event. This process then notices if one dies.
pub(super) async fn greet_owners(app: &App) {
    let Some(folder) = socket::folder(app) else { return };
    let owners = app.engine.other_owners().await.inspect_err(|error| tracing::warn!(%error, "cannot list the owners"));
    for owner in owners.into_iter().flatten() {
        if app.unanswered.lock().insert(owner.clone()) {
            let greeting = greet(app.clone(), folder.clone(), owner);
            app.tasks.spawn(app.closing.clone().run_until_cancelled_owned(greeting));
        }
    }
}

/// An owner answers a greeting only when it shuts down. So a greeting that ends without an answer means that the owner
/// has died, even if it had not yet connected to send its events.
///
/// This waits for as long as both processes live. There is one such wait for each owner at most.
async fn greet(app: App, folder: Arc<SocketFolder>, owner: String) {
    let has_died = match folder.connect(&owner, GREETING).await {
        Ok(Some(mut stream)) => stream.read_u8().await.is_err(),
        Ok(None) => true,
        Err(error) => {
            tracing::warn!(%error, owner, "cannot reach another process");
            false
        }
    };
    app.unanswered.lock().remove(&owner);
    if has_died {
        recover_after(&app, TIME_TO_DIE).await;
        recover_after(&app, LONGEST_TIME_TO_DIE).await;
    }
}

/// Has [`send`] connect to the process that sent the greeting, and answers at the shutdown unless that process ends first.
pub(super) async fn answer_greeting(app: &App, mut stream: LocalStream) -> io::Result<()> {
    app.greeted.notify_one();
    match app.closing.run_until_cancelled(stream.read_u8()).await {
        Some(_) => Ok(()),
        None => stream.write_all(&[GREETING]).await,
    }
}
