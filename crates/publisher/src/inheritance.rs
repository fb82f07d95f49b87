//! Passes on the values that a session read in credential files, before its log leaves the database.
//!
//! Text gets from one session to another only through a call to a subagent, its result, or a fork. So the session's
//! parent and forks inherit the values. Any other session that repeats one is related to those, and finds it there.

use std::collections::BTreeSet;

use cairn_engine::{EngineError, Removal, Result};
use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use cairn_share::{Masker, Outlines};
use cairn_store::{SessionFilter, Store};

use super::lines::Lines;
use super::omissions::{self, family};
use super::publication::Cursor;

/// An heir gets only the values that its log or diffs contain, so that no secret outlasts a deletion only as an
/// inherited value. Blocks.
pub(super) fn pass_on(store: &Store, root: &SessionId, removal: Removal) -> Result<()> {
    let removed: Vec<_> = family(store, root)?.into_iter().map(|(member, _)| member).collect();
    let heirs = heirs(store, root, &removed, removal)?;
    if heirs.is_empty() {
        return Ok(());
    }
    let values: Vec<_> = omissions::read(store, root, &mut Outlines::default(), None)?.credential_values().collect();
    if values.is_empty() {
        return Ok(());
    }
    for heir in heirs {
        // The regex error is dropped, because it would quote the secrets.
        let mut masker =
            Masker::new(values.clone()).map_err(|_| EngineError::internal("There are too many secrets to mask."))?;
        let searched =
            family(store, &heir)?.into_iter().filter(|(member, _)| heir == *root || !removed.contains(member));
        let end = searched.map(|(member, _)| (member, Seq::MAX)).collect();
        Lines::new(store, &heir, Cursor::new(), Some(&end))?.pass_through(&mut masker)?;
        store.add_inherited_values(&heir, &masker.into_shown())?;
    }
    Ok(())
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
