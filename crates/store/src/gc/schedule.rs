//! Decides when garbage collection runs without being asked for. The time of a file beside the database records the last run.

use std::io;
use std::time::{Duration, SystemTime};

use cairn_workspace::file::{if_found, private_options};

use crate::{Result, Store, StoreError};

const SUFFIX: &str = "-gc";
const INTERVAL: Duration = Duration::from_hours(24);

impl Store {
    /// Whether a day has passed since the last automatic collection, or since the database was created. If so, the
    /// caller must start one, since this counts as its start.
    pub fn take_automatic_gc(&self) -> Result<bool> {
        self.renew_if_due().map_err(|error| StoreError::io(&self.beside(SUFFIX), &error))
    }

    fn renew_if_due(&self) -> io::Result<bool> {
        let (path, now) = (self.beside(SUFFIX), SystemTime::now());
        let last = match if_found(path.metadata())? {
            Some(stamp) => Some(stamp.modified()?),
            // Some file systems do not record when a file was created.
            None => self.path().metadata()?.created().ok(),
        };
        // A time far in the future means that the clock has been set back.
        let is_due = last.map(|last| now.duration_since(last).unwrap_or_else(|ahead| ahead.duration()) >= INTERVAL);
        if is_due != Some(false) {
            private_options().create(true).open(path)?.set_modified(now)?;
        }
        Ok(is_due == Some(true))
    }
}
