//! The loop: waits for an input, updates the state, carries out the effects, and draws.

mod clipboard;
mod disk;
mod effects;
mod external;
mod folders;
mod highlight;
mod input;
mod mentions;
mod requests;
mod terminal;

pub use disk::delete_comments;

use std::io;
use std::time::Duration;

use cairn_client::{Client, Update};
use cairn_protocol::{EventKind, Millis, ToastVariant};
use cairn_workspace::signal::Signals;
use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::app::{App, Saved};
use crate::effect::Input;
use crate::{Ending, Error, Host, Options, Outcome};
use disk::Disk;
use terminal::Terminal;

/// The minimum time between two frames of streamed output. Whatever arrives meanwhile is drawn together.
const FRAME: Duration = Duration::from_millis(16);
/// The minimum time before a frame that responds to the user's input or request.
const QUICK_FRAME: Duration = Duration::from_millis(2);
/// How long news of other sessions waits for a frame. Every open interface gets it, and most of it changes no screen.
const SLOW_FRAME: Duration = Duration::from_millis(200);

/// Runs the interface until the user quits or a signal ends it. The terminal is then as it was before.
pub async fn run(client: Client, options: Options) -> Result<Ending, Error> {
    let Options { start, settings, host } = options;
    let connection = folders::Connection::open(client.clone()).await?;
    let mut tasks = JoinSet::new();
    let (disk, saved) = match Disk::open(&host.state, client.directory().unwrap_or_default()) {
        Ok((disk, saved)) => (Some(disk), saved),
        Err(error) => {
            let problem =
                format!("Drafts and history will not be saved. Cannot use {}: {error}.", host.state.display());
            tasks.spawn(async { Input::Notice(ToastVariant::Warning, problem) });
            (None, Saved::default())
        }
    };
    let mut runtime = Runtime {
        app: App::new(start, settings.clone(), saved, host.colors, now(), TimeZone::system),
        terminate: Signals::terminate()?,
        interrupt: Signals::interrupt()?,
        console: None,
        decoder: input::Decoder::default(),
        highlighting: Default::default(),
        title: String::new(),
        outcome: None,
        connection,
        tasks,
        disk,
        settings,
        host,
    };
    let outcome = runtime.run().await;
    runtime.console = None;
    let saved = runtime.disk.map_or(Ok(()), |disk| disk.save_draft(&runtime.app.unsent_draft()));
    let outcome = outcome?;
    saved?;
    Ok(Ending { session: runtime.app.session().cloned(), outcome })
}

struct Runtime {
    app: App,
    connection: folders::Connection,
    /// `None` while another program has the terminal.
    console: Option<(EventStream, Terminal)>,
    decoder: input::Decoder,
    terminate: Signals,
    interrupt: Signals,
    /// The running effects. Each produces an input when it finishes.
    tasks: JoinSet<Input>,
    highlighting: highlight::Highlighting,
    disk: Option<Disk>,
    settings: cairn_config::LoadedTui,
    host: Host,
    title: String,
    /// Set when the loop must end.
    outcome: Option<Outcome>,
}

impl Runtime {
    async fn run(&mut self) -> io::Result<Outcome> {
        self.take_terminal()?;
        self.terminal()?.write(input::ASK_BACKGROUND)?;
        let mut input = Some(Input::Tick);
        let (mut last_frame, mut frame_due) = (None, None::<Instant>);
        loop {
            if let Some(outcome) = self.outcome {
                return Ok(outcome);
            }
            if let Some(input) = input {
                let streams = matches!(input, Input::Server(_) | Input::Highlighted(_) | Input::Tick);
                let due = if self.is_about_another_session(&input) {
                    Instant::now() + SLOW_FRAME
                } else {
                    last_frame.map_or_else(Instant::now, |last| last + if streams { FRAME } else { QUICK_FRAME })
                };
                frame_due = Some(frame_due.map_or(due, |earlier| earlier.min(due)));
                let effects = self.app.update(input, now());
                self.carry_out(effects).await?;
                // This sends the first requests, so that the worker answers them while the first frame is drawn.
                if last_frame.is_none() {
                    tokio::task::yield_now().await;
                }
            }
            if frame_due.is_some_and(|due| Instant::now() >= due) && self.outcome.is_none() {
                if let Some((_, terminal)) = &mut self.console {
                    terminal.draw(&mut self.app)?;
                }
                let effects = self.app.after_frame();
                self.carry_out(effects).await?;
                (last_frame, frame_due) = (Some(Instant::now()), None);
            }
            input = self.next_input(frame_due).await?;
        }
    }

    fn is_about_another_session(&self, input: &Input) -> bool {
        let Input::Server(update) = input else { return false };
        let Update::Event(event) = &**update else { return false };
        let session = match &event.kind {
            EventKind::PartDelta { session_id, .. }
            | EventKind::PartUpdated { session_id, .. }
            | EventKind::MessageUpdated { session_id, .. } => session_id,
            EventKind::SessionUpdated(updated) => &updated.session_id,
            _ => return false,
        };
        self.app.session_id() != Some(session)
    }

    /// Waits for the next input. `None` if there is none to apply, as when `frame_due` comes or the loop must end.
    async fn next_input(&mut self, frame_due: Option<Instant>) -> io::Result<Option<Input>> {
        let Some((keys, terminal)) = self.console.as_mut().filter(|_| self.outcome.is_none()) else {
            return Ok(None);
        };
        let wake =
            self.app.next_wake().map(|at| Instant::now() + Duration::from_millis(at.saturating_sub(now()).min(60_000)));
        let ended = async {
            tokio::select! { () = self.terminate.received() => {}, () = self.interrupt.received() => {} }
        };
        Ok(tokio::select! {
            () = ended => {
                self.outcome = Some(Outcome::Signal);
                None
            }
            event = keys.next() => {
                let event = event.ok_or(io::ErrorKind::UnexpectedEof)??;
                // Repaint always: a window that shrank and grew again has its old size, but has lost its content.
                if matches!(event, Event::Resize(..)) {
                    terminal.repaint();
                }
                self.decoder.decode(event)
            }
            update = self.connection.recv() => match update {
                Update::Event(event) if matches!(event.kind, EventKind::ServerHeartbeat {}) => None,
                update => Some(Input::Server(Box::new(update))),
            },
            Some(done) = self.tasks.join_next() => match done {
                Ok(input) => Some(input),
                Err(error) => Some(Input::Notice(ToastVariant::Error, format!("A fault in Cairn: {error}."))),
            },
            () = at(frame_due) => None,
            () = at(wake) => Some(Input::Tick),
        })
    }

    fn take_terminal(&mut self) -> io::Result<()> {
        let cursor = &self.settings.config.cursor;
        let is_steady = cursor.get("blinking").is_some_and(|blinking| *blinking == false);
        let shape =
            ["block", "underline", "line"].iter().position(|shape| cursor.get("style").is_some_and(|it| it == shape));
        let cursor = shape.map_or(0, |shape| 2 * shape as u8 + 1 + u8::from(is_steady));
        let mut terminal = Terminal::take(self.app.captures_mouse(), cursor)?;
        terminal.set_title(&self.title)?;
        self.console = Some((EventStream::new(), terminal));
        Ok(())
    }

    fn terminal(&mut self) -> io::Result<&mut Terminal> {
        Ok(&mut self.console.as_mut().ok_or(io::ErrorKind::NotConnected)?.1)
    }
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}

fn now() -> Millis {
    Timestamp::now().as_millisecond().unsigned_abs()
}
