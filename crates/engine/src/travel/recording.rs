//! A session's log in memory, from the store or from a file.

use std::io::BufRead;

use cairn_kernel::{Event, Seq, execution_tree};
use cairn_protocol::{Node, SessionId};
use cairn_store::jsonl;

use super::Point;
use crate::{EngineError, Result};

pub struct Recording {
    events: Vec<Event>,
    /// The logs of its subagents, at any depth.
    others: Vec<Vec<Event>>,
    /// The number of a file's last line, if that was cut off and is left out.
    pub torn_line: Option<usize>,
}

impl Recording {
    /// Reads a log in JSONL. Its first session is the one to replay.
    pub fn read(input: impl BufRead) -> Result<Self> {
        let logs = jsonl::read(input).map_err(|error| EngineError::invalid(error.to_string()))?;
        let events = logs.sessions.into_iter().map(|batch| batch.finish().1).collect();
        Ok(Self { torn_line: logs.torn_line, ..Self::new(events)? })
    }

    pub(super) fn new(logs: Vec<Vec<Event>>) -> Result<Self> {
        let mut logs = logs.into_iter();
        let events =
            logs.next().filter(|events| !events.is_empty()).ok_or_else(|| EngineError::invalid("The log is empty."))?;
        Ok(Self { events, others: logs.collect(), torn_line: None })
    }

    pub fn id(&self) -> &SessionId {
        &self.events[0].session
    }

    /// The session as it stood after the event `to`, or at the end.
    pub fn at(&self, to: Option<Seq>) -> Result<Point> {
        let length = self.events.len();
        let wanted = to.map_or(length, |to| usize::try_from(to).unwrap_or(usize::MAX));
        if !(1..=length).contains(&wanted) {
            let hint = format!("The log's events are numbered from 1 to {length}.");
            return Err(EngineError::invalid(format!("There is no event {wanted}.")).with_hint(hint));
        }
        let mut point = Point::new(self.id().clone());
        self.events[..wanted].iter().for_each(|event| point.apply(event));
        Ok(point)
    }

    pub fn tree(&self) -> Vec<Node> {
        execution_tree(self.id(), self.events.iter().chain(self.others.iter().flatten()))
    }
}
