//! Recordings that a process left behind when it died, or could not log.

use std::io::ErrorKind;

use super::{Method, Recorded, Recorder, Recording};
use crate::blob::Blobs;
use crate::changes::Error;
use crate::file;
use crate::journal::{Journal, Log};
use crate::snapshot::{Options, Seen};

/// No other process can take it over while this exists.
pub struct Abandoned(Log);

impl Abandoned {
    /// All of them, in any project. Blocks.
    pub fn find(blobs: &dyn Blobs) -> Result<Vec<Self>, Error> {
        Ok(Log::abandoned(&blobs.staging_folder()).map_err(Error::Store)?.into_iter().map(Self).collect())
    }

    /// As it was given to [`Recorder::begin`].
    pub fn owner(&self) -> &str {
        &self.0.header.owner
    }

    /// Whether its changes are found by a snapshot.
    pub fn is_inferred(&self) -> bool {
        self.0.header.method == Method::Scanned as u8
    }

    pub fn discard(self) -> Result<(), Error> {
        self.0.discard().map_err(Error::Store)
    }

    /// Reads what the call had changed. Its processes must have ended. The recording is only to be confirmed. Blocks.
    pub fn recover(self, recorder: &Recorder) -> Result<(Recording, Recorded), Error> {
        let methods = [Method::Announced, Method::Scanned];
        let method = methods.into_iter().find(|it| *it as u8 == self.0.header.method).unwrap_or(Method::Watched);
        let journal = Journal::recover(recorder.blobs.clone(), recorder.exclusions(), self.0)?;
        let seen = match method {
            Method::Announced => {
                // The journal has the file that a write had set aside under this name.
                for temporary in journal.paths().iter().map(|path| file::temporary_name(path)) {
                    if let Some(error) =
                        std::fs::remove_file(temporary).err().filter(|it| it.kind() != ErrorKind::NotFound)
                    {
                        tracing::warn!(%error, "a temporary file of an interrupted write stays");
                    }
                }
                Seen::default()
            }
            Method::Watched => Seen::default(),
            Method::Scanned => {
                Seen::since_saved(&recorder.tracker(Options { watch_from: usize::MAX, ..Options::default() }))
            }
        };
        let recording = Recording::new(recorder.blobs.clone(), recorder.exclusions().root.clone(), journal, method);
        let recorded = recording.take_with(seen, true)?;
        Ok((recording, recorded))
    }
}
