//! Recovers recordings that a process left behind because it died or could not log them.

use std::path::PathBuf;

use super::{Method, Recorded, Recorder, Recording};
use crate::blob::Blobs;
use crate::changes::Error;
use crate::file;
use crate::journal::{Journal, JournalLog};
use crate::snapshot::{Options, ScannedChanges};

/// An abandoned recording. No other process can take it over while this value exists.
pub struct Abandoned(JournalLog);

impl Abandoned {
    /// The abandoned recordings of all projects. Blocks.
    pub fn find(blobs: &dyn Blobs) -> Result<Vec<Self>, Error> {
        Ok(JournalLog::abandoned(&blobs.staging_folder()).map_err(Error::Store)?.into_iter().map(Self).collect())
    }

    /// The owner that was passed to [`Recorder::begin`]. `None` if that part of the recording is damaged.
    pub fn owner(&self) -> Option<&str> {
        Some(self.0.header.owner.as_str()).filter(|owner| !owner.is_empty())
    }

    pub fn is_inferred(&self) -> bool {
        self.0.header.method == Method::Scanned as u8
    }

    pub fn discard(self) -> Result<(), Error> {
        self.0.discard().map_err(Error::Store)
    }

    /// Discards the recording, but keeps the earlier contents of files. Returns their folder, if there are any.
    pub fn keep_only_copies(self) -> Result<Option<PathBuf>, Error> {
        self.0.keep_only_copies().map_err(Error::Store)
    }

    /// Reads what the call changed. Its processes must have ended. Use the returned recording only to confirm. Blocks.
    pub fn recover(self, recorder: &Recorder) -> Result<(Recording, Recorded), Error> {
        let methods = [Method::Announced, Method::Scanned];
        let method = methods.into_iter().find(|it| *it as u8 == self.0.header.method).unwrap_or(Method::Watched);
        let journal = Journal::recover(recorder.blobs.clone(), recorder.exclusions(), self.0)?;
        let seen = match method {
            Method::Announced => {
                // An interrupted write may have left a file under its temporary name. The journal has a copy of it.
                for temporary in journal.paths().iter().map(|path| file::temporary_name(path)) {
                    if let Err(error) = file::if_found(std::fs::remove_file(temporary)) {
                        tracing::warn!(%error, "a temporary file of an interrupted write stays");
                    }
                }
                ScannedChanges::default()
            }
            Method::Watched => ScannedChanges::default(),
            Method::Scanned => {
                ScannedChanges::since_saved(&recorder.tracker(Options { watch_from: usize::MAX, ..Options::default() }))
            }
        };
        let recording = Recording::new(journal, method);
        let recorded = recording.take_with(seen, true)?;
        Ok((recording, recorded))
    }
}
