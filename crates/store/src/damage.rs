//! Remembers the damage that this process has met, so that the user is told of each case once.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use cairn_protocol::SessionId;
use parking_lot::Mutex;

type Listener = Box<dyn Fn(Option<&SessionId>, String) + Send + Sync>;

#[derive(Default, derive_more::Debug)]
pub(crate) struct DamageSeen {
    warnings: Mutex<BTreeSet<String>>,
    #[debug(skip)]
    listener: OnceLock<Listener>,
}

impl DamageSeen {
    pub(crate) fn set_listener(&self, listener: Listener) {
        self.listener.get_or_init(|| listener);
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().iter().cloned().collect()
    }

    /// Notes that a read has met a lost event in this session.
    pub(crate) fn note(&self, id: &SessionId) {
        let warning = format!(
            "Part of session {id} was lost to damage in the database, and is left out. Run `cairn session verify`."
        );
        self.warn(Some(id), warning);
    }

    pub(crate) fn warn(&self, session: Option<&SessionId>, warning: String) {
        let is_new = self.warnings.lock().insert(warning.clone());
        if let Some(listener) = self.listener.get().filter(|_| is_new) {
            listener(session, warning);
        }
    }
}
