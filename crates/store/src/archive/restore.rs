//! Moves the sessions of an archive back into the database.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;

use super::{files_beside, has_size, lacks_nothing, remove};
use crate::append::import;
use crate::jsonl::{self, Logs};
use crate::log::StoredLog;
use crate::{InheritedValues, Result, Store, StoreError, files, identity, inherited, now, race, writes};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    pub sessions: Vec<SessionId>,
    /// Where the archive is now, if it was kept because some of its saved files could not be read.
    pub damaged: Option<PathBuf>,
}

impl Store {
    /// Brings back all of an archive's sessions or none, and removes the file.
    pub fn restore(&self, id: &SessionId) -> Result<Restored> {
        let path = self.archive_path(id);
        let input = File::open(&path).and_then(zstd::Decoder::new).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => StoreError::NoArchive { path: path.clone() },
            _ => StoreError::io(&path, &error),
        })?;
        let bad = |cause| StoreError::BadArchive { path: path.clone(), cause };
        let mut input = input.single_frame();
        let mut found = 0;
        let logs = self.read_frame(&mut input, &mut found)?.map_err(bad)?;
        if logs.sessions.is_empty() {
            return Err(bad("it is cut off".into()));
        }
        let mut rest = input.finish();
        let has_rest = !rest.fill_buf().map_err(|error| StoreError::io(&path, &error))?.is_empty();
        let contents = zstd::Decoder::with_buffer(rest).map_err(|error| StoreError::io(&path, &error))?;
        let is_damaged = (has_rest && self.read_frame(contents, &mut found)?.is_err())
            || !lacks_nothing(&path, &logs.records, found);

        let folder = files_beside(&path);
        for file in files::paths_in(&folder).map_err(|error| StoreError::io(&folder, &error))? {
            let Some(id) = files::id_of(&file) else { continue };
            if logs.records.large_files.get(&id.to_string()).is_some_and(|size| !has_size(&file, *size)) {
                continue;
            }
            self.keep_file(id, &file).map_err(|error| StoreError::io(&file, &error))?;
        }
        self.prepare_import(&logs.sessions)?;
        self.write(|db| {
            import(db, &logs.sessions)?;
            logs.records.race.iter().try_for_each(|race| race::restore(db, race))?;
            for (id, values) in &logs.records.inherited_values {
                inherited::add(db, id, &InheritedValues { values: values.clone(), is_incomplete: false })?;
            }
            for id in &logs.records.inherited_values_lost {
                inherited::add(db, id, &InheritedValues { is_incomplete: true, ..InheritedValues::default() })?;
            }
            for (version, hashes) in &logs.records.line_hashes {
                let ids = version.parse().ok().zip(hashes.parse().ok());
                let (version, hashes) = ids.ok_or_else(|| bad(format!("{version:?} or {hashes:?} is not a hash")))?;
                writes::set_stored_hashes(db, version, hashes)?;
            }
            // Restore the archived folder identities, since a different folder may now be at a session's path.
            logs.sessions.iter().map(|batch| &batch.state().info.id).try_for_each(|id| {
                identity::set(db, StoredLog::of(db, id)?.key, logs.folders.get(id).map_or("", String::as_str))
            })
        })?;
        self.flush()?;
        let damaged = is_damaged.then(|| path.with_extension(format!("zst.damaged-{}", now())));
        let kept = damaged.iter().try_for_each(|kept| fs::copy(&path, kept).map(drop));
        kept.and_then(|()| remove(&path)).map_err(|error| StoreError::io(&path, &error))?;
        Ok(Restored { sessions: logs.sessions.iter().map(|batch| batch.state().info.id.clone()).collect(), damaged })
    }

    /// Reads lines, and stores and counts the file contents among them. The inner error says why the lines cannot be
    /// read.
    fn read_frame(&self, input: impl Read, contents: &mut usize) -> Result<Result<Logs, String>> {
        let (mut failure, mut previous) = (None, None);
        let logs = jsonl::read_with(BufReader::new(input), |json| {
            let content = BASE64_STANDARD.decode(json.trim_matches('"')).map_err(|error| error.to_string())?;
            let id = BlobId::of(&content);
            *contents += 1;
            self.put_revised(id, &content, previous.replace(id).unwrap_or(id))
                .map_err(|error| failure.insert(error).to_string())
        });
        let whole = |logs: Logs| if logs.torn_line.is_none() { Ok(logs) } else { Err("it is cut off".to_owned()) };
        failure.map_or(Ok(logs.map_err(|error| error.to_string()).and_then(whole)), Err)
    }
}
