//! Reads the logs of a session and its subagents as the lines of a share.

use std::collections::VecDeque;

use cairn_engine::{EngineError, Result, diffs_of};
use cairn_kernel::{Event, Fact, Seq, line};
use cairn_protocol::SessionId;
use cairn_share::{Diffs, Masker, Omissions, SharedEvent};
use cairn_store::Store;
use serde::Serialize;

use super::omissions::family;
use super::publication::Cursor;
use super::waiting_calls::WaitingCalls;

/// A chunk ends with the line that exceeds this size.
pub(super) const USUAL_CHUNK: usize = 1 << 20;
const PAGE: Seq = 64;

pub(super) struct Lines<'a> {
    store: &'a Store,
    /// Parents first.
    members: Vec<Member>,
    pub(super) cursor: Cursor,
    omissions: Option<Omissions>,
    waiting: WaitingCalls,
}

struct Member {
    id: SessionId,
    parent: Option<usize>,
    end: Seq,
    ahead: VecDeque<Event>,
}

impl<'a> Lines<'a> {
    /// Reads the events after `from`, up to `to` or else to the current end.
    pub(super) fn new(store: &'a Store, root: &SessionId, from: Cursor, to: Option<&Cursor>) -> Result<Self> {
        let member = |(id, parent)| Member { id, parent, end: 0, ahead: VecDeque::new() };
        let mut members: Vec<_> = family(store, root)?.into_iter().map(member).collect();
        // Children first, so that the call which started one is never missing.
        for member in members.iter_mut().rev() {
            let last = store.last_seq(&member.id)?.unwrap_or(0);
            member.end = to.map_or(last, |to| position(to, &member.id).min(last));
        }
        Ok(Self { store, members, cursor: from, omissions: None, waiting: WaitingCalls::default() })
    }

    /// `omissions` must cover all of these lines, so read it after creating `self`. Returns a masker that also knows
    /// the values that the sessions read in credential files.
    pub(super) fn leave_out(&mut self, omissions: Omissions, masker: Masker) -> Result<Masker> {
        let values = self.omissions.insert(omissions).credential_values();
        masker.with_read_values(values).map_err(|_| EngineError::internal("There are too many secrets to mask."))
    }

    /// The fingerprint of what is left out up to `end`.
    pub(super) fn fingerprint(&self, end: &Cursor) -> u64 {
        self.omissions.as_ref().map_or(0, |omissions| omissions.fingerprint(end))
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.members.iter().all(|member| position(&self.cursor, &member.id) >= member.end)
    }

    /// Whole lines, until there are `size` bytes or no more events.
    pub(super) fn take(&mut self, size: usize, mut masker: Option<&mut Masker>) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        while out.len() < size
            && let Some(mut event) = self.next_event()?
        {
            // Even the names and hashes of ignored files and of those outside the project stay on this machine.
            event.fact.file_changes_mut().into_iter().for_each(|changes| changes.retain(|change| !change.ignored));
            let shared = match &self.omissions {
                Some(omissions) => omissions.apply(event),
                None => SharedEvent::Event(event),
            };
            let event = match shared {
                SharedEvent::Event(event) => event,
                SharedEvent::Placeholder(line) => {
                    write(&mut out, &line)?;
                    continue;
                }
                SharedEvent::Nothing => continue,
            };
            let files = diffs_of(self.store, &event);
            let mut diffs = Diffs { session: event.session.clone(), event: event.seq, files };
            self.omissions.iter().for_each(|omissions| omissions.withhold_diffs(&mut diffs));
            match &mut masker {
                Some(masker) => {
                    masker.diffs(&mut diffs);
                    write(&mut out, &masker.event(event))?;
                }
                None => write(&mut out, &line::of(&event))?,
            }
            if !diffs.files.is_empty() {
                write(&mut out, &diffs)?;
            }
        }
        Ok(out)
    }

    /// Runs all remaining lines through `masker`, only to collect the secrets that it finds. Returns how far the lines
    /// may be shared.
    pub(super) fn pass_through(&mut self, masker: &mut Masker) -> Result<Cursor> {
        while !self.take(USUAL_CHUNK, Some(masker))?.is_empty() {}
        Ok(self.waiting.limit(self.cursor.clone()))
    }

    /// The earliest unread event. In a tie a subagent comes first, because its call's result follows its last event.
    fn next_event(&mut self) -> Result<Option<Event>> {
        for member in &mut self.members {
            let done = position(&self.cursor, &member.id);
            if member.ahead.is_empty() && done < member.end {
                let page = if done == 0 { 1 } else { PAGE };
                member.ahead = self.store.events(&member.id, done + 1..=member.end.min(done + page))?.into();
            }
        }
        let ready = self.members.iter().enumerate().rev().filter(|(_, member)| self.has_started(member));
        let earliest = ready.filter_map(|(at, member)| Some((at, member.ahead.front()?.time))).min_by_key(|it| it.1);
        let event = earliest.and_then(|(at, _)| self.members[at].ahead.pop_front());
        if let Some(event) = &event {
            self.cursor.insert(event.session.clone(), event.seq);
            self.waiting.add(event);
        }
        Ok(event)
    }

    fn has_started(&self, member: &Member) -> bool {
        match (member.parent.map(|at| &self.members[at]), member.ahead.front().map(|event| &event.fact)) {
            (Some(parent), Some(Fact::SessionCreated(creation))) => {
                position(&self.cursor, &parent.id) >= creation.called_by.unwrap_or(0).min(parent.end).max(1)
            }
            _ => true,
        }
    }
}

fn position(cursor: &Cursor, session: &SessionId) -> Seq {
    cursor.get(session).copied().unwrap_or(0)
}

fn write(out: &mut Vec<u8>, line: &impl Serialize) -> Result<()> {
    let failed = |error| EngineError::internal(format!("Cannot write the log: {error}."));
    serde_json::to_writer(&mut *out, line).map_err(failed)?;
    out.push(b'\n');
    Ok(())
}
