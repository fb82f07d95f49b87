//! Passes on the values that a session read in credential files, before its log leaves the database.
//!
//! Text gets from one session to another only through a call to a subagent, its result, or a fork. So only the
//! session's parent and forks, its *heirs*, inherit the values. That is enough for sessions further away, such as a fork
//! of a fork: a share also masks the inherited values of its session's parents, subagents and fork sources.

use std::collections::BTreeSet;

use cairn_engine::{EngineError, Removal, Result};
use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use cairn_share::{Masker, Outlines};
use cairn_store::{InheritedValues, SessionFilter, Store};

use super::lines::Lines;
use super::omissions;
use super::publication::Cursor;

/// An heir gets only the values that appear in its log or diffs. So deleting a session removes from the database each
/// secret that no other session contains. Blocks.
pub(super) fn pass_on(store: &Store, root: &SessionId, removal: Removal) -> Result<()> {
    let removed = omissions::members(store, root)?;
    let heirs = heirs(store, root, &removed, removal)?;
    if heirs.is_empty() {
        return Ok(());
    }
    // An unreadable event may hold a value that an heir repeats, and after the removal no repair could recover it.
    removed.iter().try_for_each(|member| store.require_readable(member))?;
    let mut outlines = Outlines::default();
    let related = omissions::read_related(store, &removed, &mut outlines)?;
    let InheritedValues { values, is_incomplete } = known_values(store, &related, &outlines)?;
    if values.is_empty() && !is_incomplete {
        return Ok(());
    }
    for heir in heirs {
        let mut members = omissions::members(store, &heir)?;
        members.retain(|member| heir == *root || !removed.contains(member));
        members.iter().try_for_each(|member| store.require_readable(member))?;
        // A fork's log usually has a copy of the call that read the value. Searching is slow, since it computes diffs.
        let mut own = Outlines::default();
        members.iter().try_for_each(|member| omissions::read_log(store, member, &mut own))?;
        let unknown = &values - &known_values(store, &members, &own)?.values;
        let values = if unknown.is_empty() { unknown } else { repeated(store, &heir, members, unknown)? };
        let inherited = InheritedValues { values, is_incomplete };
        if inherited != InheritedValues::default() {
            store.add_inherited_values(&heir, &inherited)?;
        }
    }
    Ok(())
}

/// The values that these sessions have read or inherited. `outlines` has their logs.
fn known_values(store: &Store, sessions: &[SessionId], outlines: &Outlines) -> Result<InheritedValues> {
    let mut known = omissions::inherited_values(store, sessions)?;
    known.values.extend(outlines.omissions(&[], None).credential_values());
    Ok(known)
}

/// Those of `values` that appear in the logs or diffs of these members of the heir's family.
fn repeated(
    store: &Store,
    heir: &SessionId,
    members: Vec<SessionId>,
    values: BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    // The regex error is dropped, because it would quote the secrets.
    let mut masker = Masker::new(values).map_err(|_| EngineError::internal("There are too many secrets to mask."))?;
    let end = members.into_iter().map(|member| (member, Seq::MAX)).collect();
    Lines::new(store, heir, Cursor::new(), Some(&end))?.pass_through(&mut masker)?;
    Ok(masker.into_shown())
}

fn heirs(store: &Store, root: &SessionId, removed: &[SessionId], removal: Removal) -> Result<BTreeSet<SessionId>> {
    let Some(info) = store.info(root)? else { return Ok(BTreeSet::new()) };
    let mut heirs = BTreeSet::from_iter(info.parent.clone());
    for member in removed {
        let forks = store.sessions(&SessionFilter { forked_from: Some(member.clone()), ..SessionFilter::default() })?;
        heirs.extend(forks.into_iter().map(|fork| fork.id));
    }
    // Its parent or its source may be gone by the time that it is restored.
    if removal == Removal::Archiving && (info.parent.is_some() || info.forked_from.is_some()) {
        heirs.insert(info.id);
    }
    Ok(heirs)
}
