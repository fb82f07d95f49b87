//! Stands in for the listener on systems that cannot stop another program's system calls.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::settle::ThreadState;
use super::{Journal, NotKept};

pub(crate) type Ask = Arc<dyn Fn(&NotKept) -> bool + Send + Sync>;

pub(crate) enum Listener {}

pub(crate) fn check() -> Result<(), String> {
    Err("only Linux can watch a command's writes".to_owned())
}

pub(super) fn has_writers(_: &File) -> bool {
    true
}

pub(super) fn thread_state(_: u32) -> ThreadState {
    ThreadState::Elsewhere
}

impl Listener {
    pub(crate) fn start<T: Send>(
        _: &Arc<Journal>,
        _: Ask,
        _: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<(Self, T)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn is_running(&self) -> bool {
        match *self {}
    }

    pub(crate) fn release(&self) {}

    pub(crate) fn ended(&self) -> tokio_util::sync::CancellationToken {
        match *self {}
    }

    pub(crate) fn refused(&self) -> Vec<NotKept> {
        match *self {}
    }

    pub(crate) fn interrupted_calls(&self) -> u64 {
        match *self {}
    }
}
