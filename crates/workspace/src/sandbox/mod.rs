//! Has the operating system confine a program, and all that it starts.
//!
//! A sandbox that cannot be enforced is an error: no program runs with less confinement than was asked for.

use std::path::PathBuf;

#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
use macos as platform;
pub(crate) use platform::start;

/// What a confined program may do, besides reading files and running programs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sandbox {
    /// Files and folders that it may change. One that does not exist is left out.
    pub writable: Vec<PathBuf>,
    /// Whether it may set modes, owners, times and attributes. Linux allows that for all files or for none.
    pub sets_attributes: bool,
    /// Without this it can open no socket, not even to a service on this machine.
    pub network: bool,
    /// TCP ports that it cannot connect to, on any host, even with `network`.
    pub closed_ports: Vec<u16>,
}

impl Sandbox {
    /// Whether this system can enforce the sandbox. The first call tries one out, and blocks for that long.
    pub fn check(&self) -> Result<(), Unavailable> {
        platform::check(self)
    }
}

/// Why the system cannot enforce a sandbox.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);
