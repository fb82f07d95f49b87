//! Checks the rows that were copied from a damaged file, and computes the indexes from those that are whole.

use std::collections::BTreeSet;
use std::path::Path;

use cairn_kernel::{Seq, State};
use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;
use rusqlite::{Connection, params};

use super::rows::FormerIndexes;
use super::{Loss, SessionLoss};
use crate::append::{files_of, insert_row};
use crate::blob::{self, ContentId};
use crate::codec::{compress, to_json};
use crate::error::DbResult;
use crate::log::{self, MOST_LOST_IN_A_ROW, StoredLog};
use crate::session::Key;
use crate::{
    activity, delete, files, inherited, listing, now, records, reindex, replacement, revision, session, share,
};

pub(super) fn rebuild(db: &Connection, former: &FormerIndexes, files_folder: &Path) -> DbResult<Vec<Loss>> {
    delete::finish_deletions(db)?;
    restore_bases(db)?;
    check_contents(db)?;
    drop_damaged_events(db)?;
    // A new row of `contents` may get the id of a lost one, so none is added until no event refers to those.
    add_files(db, former, files_folder)?;
    revision::bases_without_spare(db)?.into_iter().try_for_each(|base| revision::add_spare(db, base))?;
    db.execute_batch("UPDATE sessions SET searched = 0; DELETE FROM records WHERE kind = 'unindexed'")?;

    let mut losses = Vec::from_iter(inherited::mark_damaged(db)?.into_iter().map(Loss::InheritedValues));
    losses.extend(records::drop_damaged(db)?.then_some(Loss::Records));
    for key in numbers(db, "SELECT key FROM sessions UNION SELECT session FROM events")? {
        losses.extend(rebuild_session(db, key, former)?.map(Loss::Session));
    }
    for info in listing::infos(db, "TRUE", [])? {
        if let Some(url) = info.share
            && records::get(db, share::SHARE, info.id.as_str())?.is_none()
        {
            losses.push(Loss::Share { session: info.id, url });
        }
    }
    for table in ["messages", "scratch"] {
        db.execute(&format!("DELETE FROM {table} WHERE session NOT IN (SELECT key FROM sessions)"), [])?;
    }
    Ok(losses)
}

fn numbers(db: &Connection, query: &str) -> DbResult<Vec<i64>> {
    Ok(db.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Makes each base whole from its spare, if need be, and then deletes the spares.
fn restore_bases(db: &Connection) -> DbResult<()> {
    for base in numbers(db, "SELECT content FROM spares")? {
        if let (Err(_), Ok(content)) = (blob::load_first_copy(db, base), blob::load_spare(db, base)) {
            db.execute("INSERT OR REPLACE INTO contents VALUES (?, NULL, ?)", params![base, compress(&content)?])?;
        }
    }
    Ok(db.execute_batch("DELETE FROM spares")?)
}

/// Deletes the contents that fail their check, and hashes the others.
fn check_contents(db: &Connection) -> DbResult<()> {
    for row in numbers(db, "SELECT id FROM contents")? {
        match blob::load(db, row) {
            Err(error) if !error.is_damage() => return Err(error),
            Ok(content) => db
                .prepare_cached("INSERT OR IGNORE INTO blobs (hash, content, used) VALUES (?, ?, ?)")?
                .execute(params![BlobId::of(&content).0, row, now()])?,
            Err(_) => db.execute("DELETE FROM contents WHERE id = ?", [row])?,
        };
    }
    Ok(())
}

fn drop_damaged_events(db: &Connection) -> DbResult<()> {
    for key in numbers(db, "SELECT DISTINCT session FROM events")? {
        let (mut select, mut last) = (db.prepare_cached(&format!("{} ORDER BY seq", log::SELECT_EVENTS))?, 0);
        let (mut rows, mut damaged) = (select.query([key])?, Vec::<i64>::new());
        while let Some(row) = rows.next()? {
            match log::decode(db, key, row).map(|event| event.header.seq) {
                Err(error) if !error.is_damage() => return Err(error),
                Ok(seq) if seq > last && seq - last <= MOST_LOST_IN_A_ROW => last = seq,
                _ => damaged.push(row.get(0)?),
            }
        }
        for seq in damaged {
            db.execute("DELETE FROM events WHERE session = ? AND seq = ?", [key, seq])?;
        }
    }
    Ok(())
}

/// Adds the large files that still have the size with which they were stored.
fn add_files(db: &Connection, former: &FormerIndexes, folder: &Path) -> DbResult<()> {
    for path in files::paths_in(folder)? {
        let (Some(id), size) = (files::id_of(&path), path.symlink_metadata()?.len()) else { continue };
        if former.blobs.get(&id).is_none_or(|stored| *stored == Some(size)) {
            files::list(db, id, size)?;
        }
    }
    Ok(())
}

fn rebuild_session(db: &Connection, key: Key, former: &FormerIndexes) -> DbResult<Option<SessionLoss>> {
    let listed = session::ids(db, "SELECT id FROM sessions WHERE key = ?", [key])?.pop();
    let id = listed.clone().map_or_else(|| add_session(db, key, former), Ok)?;
    let log = StoredLog { db, key, id: &id };
    let lost = replace_missing_events(log)?;
    let state = reindex::session(log)?;
    if listed.is_none() {
        activity::place_by_date(db, key, &state)?;
    }
    let files = lost_files(log, &state, former)?;
    let is_affected = !lost.is_empty() || !files.is_empty();
    Ok(is_affected.then(|| SessionLoss { session: id.clone(), title: state.info.title, events: lost, files }))
}

/// Adds the row of a session of which only events are left.
fn add_session(db: &Connection, key: Key, former: &FormerIndexes) -> DbResult<SessionId> {
    let id = match former.session_ids.get(&key) {
        Some(id) if session::find(db, id)?.is_none() => id.to_string(),
        _ => format!("ses_recovered{}n{}", now(), key.unsigned_abs()),
    };
    db.execute("INSERT INTO sessions (key, id) VALUES (?, ?)", params![key, id])?;
    db.query_row_and_then("SELECT id FROM sessions WHERE key = ?", [key], session::id_in)
}

/// Returns the numbers of the events that were missing.
fn replace_missing_events(log: StoredLog<'_>) -> DbResult<Vec<Seq>> {
    let StoredLog { db, key, .. } = log;
    let mut select = db.prepare_cached("SELECT seq, time FROM events WHERE session = ? ORDER BY seq")?;
    let mut present: Vec<(Seq, u64)> = select.query_map([key], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let last = present.last().map_or(0, |(seq, _)| *seq);
    let listed = db.query_row("SELECT seq FROM sessions WHERE key = ?", [key], |row| row.get(0)).unwrap_or(0);
    let end = Some(listed).filter(|listed| (last..last + MOST_LOST_IN_A_ROW).contains(listed)).unwrap_or(last);
    present.push((end.max(1) + 1, 0));

    let (mut lost, mut before) = (Vec::new(), (0, present[0].1));
    for next in present {
        for seq in before.0 + 1..next.0 {
            let event = replacement::of(db, key, log.id, seq, before.1);
            insert_row(db, key, &event, &to_json(&event.fact)?, None)?;
            lost.push(seq);
        }
        before = next;
    }
    Ok(lost)
}

/// The paths of which a saved version was in the damaged file and is not in the new one.
fn lost_files(log: StoredLog<'_>, state: &State, former: &FormerIndexes) -> DbResult<BTreeSet<String>> {
    let mut lost = BTreeSet::new();
    for seq in &state.file_events {
        for change in log.events(*seq..=*seq)?.iter().flat_map(|event| event.fact.file_changes()) {
            for id in files_of(change).filter(|id| former.blobs.contains_key(id)) {
                let found: Option<ContentId> = blob::find(log.db, id)?;
                lost.extend(found.is_none().then(|| change.path.to_string()));
            }
        }
    }
    Ok(lost)
}
