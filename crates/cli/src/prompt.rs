//! Asking for a line: of the user on a terminal, and otherwise of whatever is piped in.

use std::io::{self, BufRead, IsTerminal, Read};

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use crate::failure::{Exit, Failure, Result};
use crate::output;
use crate::signals::Stop;
use crate::text::harmless;

const LONGEST_LINE: u64 = 64 << 10;

pub(crate) struct Prompter {
    /// Ctrl-C must not end the process while typing is hidden.
    stop: Stop,
}

impl Prompter {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { stop: Stop::listen()? })
    }

    pub(crate) fn is_interactive(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// The answer without blanks around it, which is empty at the end of the input.
    pub(crate) async fn line(&mut self, question: &str) -> Result<String> {
        if self.is_interactive() {
            output::remark(&format!("{}: ", harmless(question)));
        }
        let reading = tokio::task::spawn_blocking(|| {
            let mut line = String::new();
            io::stdin().lock().take(LONGEST_LINE).read_line(&mut line).map(|_| line)
        });
        let line = tokio::select! {
            line = reading => line.map_err(io::Error::other).flatten().map_err(unreadable)?,
            () = self.stop.requested() => {
                output::remark("\n");
                return Err(Failure::new("Stopped. Nothing was changed.").exit(Exit::Interrupted));
            }
        };
        Ok(line.trim_start_matches('\u{feff}').trim().to_owned())
    }

    /// As [`Self::line`], without showing what is typed.
    pub(crate) async fn secret(&mut self, question: &str) -> Result<String> {
        let _hidden = self.is_interactive().then(Hidden::new).transpose().map_err(unreadable)?;
        self.line(question).await
    }
}

fn unreadable(error: io::Error) -> Failure {
    Failure::new(format!("Cannot read the answer: {error}."))
        .hint("Type it in a terminal, or pipe it in as UTF-8 text.")
}

/// Holds the terminal's modes, to put them back.
struct Hidden(Termios);

impl Hidden {
    fn new() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut quiet = before.clone();
        quiet.local_modes.remove(LocalModes::ECHO);
        quiet.local_modes.insert(LocalModes::ECHONL);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &quiet)?;
        Ok(Self(before))
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        // This fails only when the terminal is gone.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
