//! Reads and writes logs as JSONL, with one event on each line.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, Read, Write};

use cairn_kernel::line::{self, BadLine, Line};
use cairn_kernel::{Batch, Event, State};
use cairn_protocol::SessionId;
use serde::{Deserialize, Serialize};

use crate::StoredRace;

const LONGEST_LINE: u64 = 256 << 20;

#[derive(Debug, Default)]
pub struct Logs {
    /// Each session's whole log and final state, in order of appearance, ready for `Store::append_all`.
    pub sessions: Vec<Batch>,
    /// The number of the last line, if it was cut off and is left out.
    pub torn_line: Option<usize>,
    /// In an archive, the identity of each session's folder.
    pub(crate) folders: HashMap<SessionId, String>,
    pub(crate) records: ArchivedRecords,
}

/// What an archive keeps of the records that belong to its sessions.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ArchivedRecords {
    pub(crate) race: Option<StoredRace>,
    /// For each expired version of a file, the blob with the hashes of its lines. Both are named by their hashes.
    pub(crate) line_hashes: BTreeMap<String, String>,
    /// How many lines with a file's content follow.
    pub(crate) contents: usize,
    /// The size of each file in the folder beside the archive, by its name.
    pub(crate) large_files: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) inherited_values: BTreeMap<SessionId, BTreeSet<String>>,
    /// The sessions that have lost inherited values to damage.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) inherited_values_lost: BTreeSet<SessionId>,
}

pub fn write(out: &mut impl Write, event: &Event) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &line::of(event))?;
    out.write_all(b"\n")
}

/// Reads the logs of any number of sessions. Each must be whole from its first event.
pub fn read(input: impl BufRead) -> Result<Logs, BadLine> {
    read_with(input, |_| Ok(()))
}

/// The type of the archive lines that carry a file's content rather than an event.
pub(crate) const FILE_CONTENT: &str = "file_content";
/// The type of an archive's line that maps its sessions to their folders' identities.
pub(crate) const FOLDERS: &str = "folders";
/// The type of an archive's line with its [`ArchivedRecords`].
pub(crate) const RECORDS: &str = "records";

pub(crate) fn read_with(
    mut input: impl BufRead,
    mut on_file: impl FnMut(&str) -> Result<(), String>,
) -> Result<Logs, BadLine> {
    let (mut logs, mut places) = (Logs::default(), HashMap::new());
    for line in 1.. {
        let bad = |cause: String| BadLine { line, cause };
        let mut bytes = Vec::new();
        match (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Ok(length) if length as u64 == LONGEST_LINE => return Err(bad("it is longer than 256 MB".into())),
            Ok(_) => {}
            Err(error) => return Err(bad(error.to_string())),
        }
        let is_last = !bytes.ends_with(b"\n");
        match Line::read(&mut bytes) {
            Ok(None) => {}
            Ok(Some(Line { r#type, data: Some(data), .. })) if r#type == FILE_CONTENT => {
                on_file(data.get()).map_err(bad)?;
            }
            Ok(Some(Line { r#type, data: Some(data), .. })) if r#type == FOLDERS => {
                logs.folders = serde_json::from_str(data.get()).map_err(|error| bad(error.to_string()))?;
            }
            Ok(Some(Line { r#type, data: Some(data), .. })) if r#type == RECORDS => {
                logs.records = serde_json::from_str(data.get()).map_err(|error| bad(error.to_string()))?;
            }
            Ok(Some(read)) if read.r#type == line::FILE_DIFFS => {}
            Ok(Some(read)) => read.event().and_then(|event| logs.add(event, &mut places)).map_err(bad)?,
            Err(unreadable) if unreadable.is_cut_off && is_last => logs.torn_line = Some(line),
            Err(unreadable) => return Err(bad(unreadable.cause)),
        }
    }
    Ok(logs)
}

impl Logs {
    fn add(&mut self, event: Event, places: &mut HashMap<SessionId, usize>) -> Result<(), String> {
        let place = *places.entry(event.session.clone()).or_insert_with(|| {
            self.sessions.push(Batch::new(State::new(event.session.clone()), 0));
            self.sessions.len() - 1
        });
        let batch = &mut self.sessions[place];
        line::check_order(&event, batch.state().seq)?;
        batch.push_at(event.time, event.parent, event.fact);
        Ok(())
    }
}
