//! Shares without a hub, which any listening Cairn with the same database serves.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use cairn_protocol::SessionId;
use cairn_share::{ShareId, Source, SourceError};
use cairn_store::Store;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Shares;
use super::lines::{Lines, USUAL_CHUNK};
use super::publication::{Cursor, Publication};
use super::settings::{self, allows_sharing};
use crate::{ErrorKind, Result};

/// Where `cairn serve` listens unless it is told otherwise.
const USUAL_ADDRESS: &str = "http://127.0.0.1:4096";
const FOR_OTHERS: &str = "For others, set `enterprise.url` to a hub, or send them `cairn export --format html`.";

pub(super) struct Listener {
    url: String,
    is_loopback: bool,
}

impl Shares {
    pub(super) fn own_address(&self) -> String {
        self.listener.get().map_or(USUAL_ADDRESS, |listener| &listener.url).to_owned()
    }

    pub(super) fn who_can_open(&self) -> String {
        match self.listener.get() {
            None => format!("The link opens only on this machine, and only while `cairn serve` runs. {FOR_OTHERS}"),
            Some(Listener { is_loopback: true, .. }) => {
                format!("The link opens only on this machine, while this Cairn runs. {FOR_OTHERS}")
            }
            Some(_) => "While this Cairn runs, the link opens without the password for anyone who can reach its port. \
                        They may need this machine's name in it."
                .to_owned(),
        }
    }

    /// Links to shares without a hub begin with `url` from now on.
    pub fn listens_at(&self, url: String, is_loopback: bool) {
        self.listener.get_or_init(|| Listener { url, is_loopback });
    }

    /// The sessions that are shared without a hub, masked. One on a hub may be behind its sign-on, and is not here.
    pub fn own(self: &Arc<Self>) -> Arc<dyn Source> {
        Arc::new(OwnShares { shares: self.clone(), ends: Mutex::default() })
    }
}

struct OwnShares {
    shares: Arc<Shares>,
    /// Where each chunk ends that was given out. Their content is read from the log each time.
    ends: Mutex<HashMap<ShareId, Arc<Mutex<Vec<Cursor>>>>>,
}

impl Source for OwnShares {
    fn chunks<'a>(&'a self, id: &'a ShareId, from: u64) -> BoxFuture<'a, Result<Vec<Bytes>, SourceError>> {
        Box::pin(async move {
            match self.chunk(id, usize::try_from(from).unwrap_or(usize::MAX)).await {
                Ok(Some(chunk)) => Ok(chunk),
                Err(error) if *error.kind() != ErrorKind::NotFound => Err(SourceError::Unavailable(error.to_string())),
                _ => {
                    self.ends.lock().remove(id);
                    Err(SourceError::Gone)
                }
            }
        })
    }
}

impl OwnShares {
    /// Absent if there is no such share.
    async fn chunk(&self, id: &ShareId, number: usize) -> Result<Option<Vec<Bytes>>> {
        let (shares, share) = (&self.shares, id.clone());
        let Some(session) = shares.commons.with_store(move |store| find(store, &share)).await? else { return Ok(None) };
        let Some(loaded) = Some(shares.config_of(&session).await?).filter(allows_sharing) else { return Ok(None) };
        shares.scan_written(&session).await?;
        let Some(Publication { scanned, secrets, .. }) = shares.publication(&session).await? else { return Ok(None) };
        let (ends, environment) =
            (self.ends.lock().entry(id.clone()).or_default().clone(), shares.commons.environment.clone());
        let read = move |store: &Store| {
            let mut ends = ends.lock();
            let start = number.checked_sub(1).map_or(Some(Cursor::new()), |before| ends.get(before).cloned());
            let Some(start) = start else { return Ok(Vec::new()) };
            let (mut lines, is_new) =
                (Lines::new(store, &session, start, ends.get(number).or(Some(&scanned)))?, number == ends.len());
            if is_new && lines.is_at_end() {
                return Ok(Vec::new());
            }
            let mut masker = settings::masker(&environment, &loaded, secrets)?;
            let chunk = lines.take(if is_new { USUAL_CHUNK } else { usize::MAX }, Some(&mut masker))?;
            ends.extend(is_new.then(|| lines.cursor().clone()));
            Ok(vec![chunk.into()])
        };
        shares.commons.with_store(read).await.map(Some)
    }
}

fn find(store: &Store, id: &ShareId) -> Result<Option<SessionId>> {
    let Some(session) = store.session_shared_as(id.as_str())? else { return Ok(None) };
    let is_own = |it: Publication| it.hub.is_none() && !it.withdrawn && it.id.as_ref() == Some(id);
    Ok(store.share(&session)?.is_some_and(is_own).then_some(session))
}
