//! The signals that ask the program to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::{Failure, Result};

/// While this lives, Ctrl-C, SIGTERM and a closed terminal no longer end the process by themselves.
pub(crate) struct Stop(Vec<Signal>);

impl Stop {
    pub(crate) fn listen() -> Result<Self> {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        if !is_hangup_ignored() {
            kinds.push(SignalKind::hangup());
        }
        kinds.into_iter().map(listen).collect::<Result<_>>().map(Self)
    }

    /// Returns once for each signal.
    pub(crate) async fn requested(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

pub(crate) fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Failure::new(format!("Cannot listen for signals: {error}.")))
}

/// As `nohup` arranges it.
#[allow(unsafe_code, reason = "no safe interface reads a signal's disposition")]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
