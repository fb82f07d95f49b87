//! Searches the events that this process writes to a shared session for the secrets that this process knows.
//!
//! The process that serves or uploads an event may have other environment variables than the one that wrote it. So the
//! writer stores the secrets that it finds with the publication, and no event is shared before it has been scanned. The
//! writer also records which events it wrote while its config disabled sharing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use cairn_engine::{EngineError, ErrorKind, Result};
use cairn_kernel::{Event, Fact, Seq};
use cairn_protocol::SessionId;
use cairn_share::Masker;
use cairn_store::Store;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Shares;
use super::lines::Lines;
use super::publication::{Cursor, Publication};
use super::settings::{self, allows_sharing};

/// This delay gathers the events of a busy turn. It is short, since after a crash another process has to scan them.
const PAUSE: Duration = Duration::from_millis(200);

type Spans = BTreeMap<SessionId, RangeInclusive<Seq>>;

#[derive(Default)]
pub(super) struct Scanner {
    backlog: Mutex<Backlog>,
    one_at_a_time: tokio::sync::Mutex<()>,
    /// Ends the pause, since another process may take the session now.
    turn_ended: Notify,
}

#[derive(Default)]
struct Backlog {
    /// The events that this process wrote and has not scanned. A commit does not ask whether they are shared.
    written: Spans,
    has_grown: bool,
    has_task: bool,
}

impl Shares {
    pub(super) fn scan_soon(self: &Arc<Self>, events: &[Event]) {
        let Some((first, last)) = events.first().zip(events.last()) else { return };
        if events.iter().any(|event| matches!(event.fact, Fact::TurnEnded(_))) {
            self.scanner.turn_ended.notify_one();
        }
        let mut backlog = self.scanner.backlog.lock();
        let start = backlog.written.get(&first.session).map_or(first.seq, |span| *span.start());
        backlog.written.insert(first.session.clone(), start..=last.seq);
        backlog.has_grown = true;
        if !std::mem::replace(&mut backlog.has_task, true) {
            self.engine.spawn_until_shutdown(self.clone().keep_scanning());
        }
    }

    async fn keep_scanning(self: Arc<Self>) {
        while self.scanner.goes_on() {
            self.scan_all().await;
            timeout(PAUSE, self.scanner.turn_ended.notified()).await.unwrap_or_default();
        }
    }

    /// Failures are only logged. The share's background task tries again, and reports them to the user.
    pub(super) async fn scan_all(&self) {
        match self.scan_backlog().await {
            Ok(failures) => {
                failures.iter().for_each(|(session, error)| tracing::warn!(%session, %error, "a share is not scanned"));
            }
            Err(error) => tracing::warn!(%error, "no share is scanned"),
        }
    }

    /// After this, everything that this process has written to the share of `root` may be shared.
    pub(super) async fn scan_written(&self, root: &SessionId) -> Result<()> {
        self.scan_backlog().await?.remove(root).map_or(Ok(()), Err)
    }

    /// Scans the whole session, including what other processes wrote. It is called when the session is shared.
    pub(super) async fn scan_whole(&self, root: &SessionId) -> Result<()> {
        let loaded = self.engine.read_session_config(root).await?;
        let (root, environment) = (root.clone(), self.engine.environment().clone());
        let whole = move |store: &Store| {
            let masker = settings::masker(&environment, &loaded, BTreeSet::new())?;
            scan(store, &root, Lines::new(store, &root, Cursor::new(), None)?, masker, false)
        };
        self.engine.with_store(whole).await
    }

    /// Gives the shares whose scan failed. Their events stay in the backlog.
    async fn scan_backlog(&self) -> Result<BTreeMap<SessionId, EngineError>> {
        let _one_at_a_time = self.scanner.one_at_a_time.lock().await;
        let mut done = self.scanner.backlog.lock().written.clone();
        let mut by_share = BTreeMap::<SessionId, Spans>::new();
        // Usually nothing is shared, and one query then serves for all sessions.
        let is_any_shared =
            !done.is_empty() && !self.engine.with_store(|it| Ok(it.shared_sessions()?)).await?.is_empty();
        for (session, span) in done.iter().filter(|_| is_any_shared) {
            for (root, _) in self.publications_of(session).await? {
                by_share.entry(root).or_default().insert(session.clone(), span.clone());
            }
        }
        let mut failures = BTreeMap::new();
        for (root, spans) in by_share {
            if let Err(error) = self.scan_spans(&root, spans.clone()).await
                && *error.kind() != ErrorKind::NotFound
            {
                done.retain(|session, _| !spans.contains_key(session));
                failures.insert(root, error);
            }
        }
        self.scanner.backlog.lock().written.retain(|session, span| {
            if let Some(scanned) = done.get(session) {
                *span = scanned.end() + 1..=*span.end();
            }
            !span.is_empty()
        });
        Ok(failures)
    }

    /// Also scans earlier events that a dead process left unscanned, but never those that a later process is writing.
    async fn scan_spans(&self, root: &SessionId, spans: Spans) -> Result<()> {
        let loaded = self.engine.read_session_config(root).await?;
        let (root, engine) = (root.clone(), self.engine.clone());
        let some = move |store: &Store| {
            let Some(Publication { scanned, .. }) = store.share(&root)? else { return Ok(()) };
            let (mut from, mut to) = (scanned.clone(), scanned);
            for (session, span) in spans {
                from.entry(session.clone()).and_modify(|seq| *seq = span.start().saturating_sub(1).min(*seq));
                to.entry(session).and_modify(|seq| *seq = (*span.end()).max(*seq)).or_insert(*span.end());
            }
            // While this process holds the session, no other process is responsible for its subagents' events.
            let claim = engine.logs().held(&root);
            let lines = Lines::new(store, &root, from, claim.is_none().then_some(&to))?;
            drop(claim);
            let masker = settings::masker(engine.environment(), &loaded, BTreeSet::new())?;
            scan(store, &root, lines, masker, !allows_sharing(&loaded))
        };
        self.engine.with_store(some).await
    }
}

impl Scanner {
    /// Returns whether there is more for the task to do, and otherwise lets the next commit start another.
    fn goes_on(&self) -> bool {
        let mut backlog = self.backlog.lock();
        backlog.has_task = std::mem::take(&mut backlog.has_grown);
        backlog.has_task
    }
}

/// This also scans what a share leaves out, because a redo may bring that back.
fn scan(store: &Store, root: &SessionId, mut lines: Lines<'_>, mut masker: Masker, is_private: bool) -> Result<()> {
    let start = lines.cursor.clone();
    let end = lines.pass_through(&mut masker)?;
    let mut kept = Ok(());
    let keep = |stored: &mut Option<Publication>| {
        if let Some(publication) = stored {
            if is_private {
                publication.keep_private(&start, &lines.cursor);
            }
            kept = publication.keep_scan(&end, masker.into_shown());
        }
    };
    store.change_share(root, keep)?;
    kept
}
