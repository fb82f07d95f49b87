//! Imports all sessions of another program, one at a time. The program's files are only read.

mod claude;
mod codex;
mod files;
mod lines;
mod messages;
mod opencode;
mod source;
mod unread;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use cairn_engine::{Engine, EngineError, ErrorKind, Result};
use cairn_kernel::fact::SessionPlace;
use cairn_store::Store;

pub use self::opencode::is_opencode_2_database;
use self::source::{Listed, Source, Target, is_stored};
pub use self::unread::{Unread, UnreadKind};
use super::ImportOutcome;

/// A program whose history can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// Version 1 or 2.
    Opencode,
    ClaudeCode,
    Codex,
}

impl Program {
    fn open(self, path: &Path) -> Result<(Box<dyn Source>, Vec<Listed>)> {
        match self {
            Self::Opencode => opencode::open(path),
            Self::ClaudeCode => claude::open(path),
            Self::Codex => codex::open(path),
        }
    }

    /// The key of the setting that says in which state of the source a session was last imported. Keys are stored.
    fn stamp_key(self, session: &str) -> String {
        let name = match self {
            Self::Opencode => "opencode",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
        };
        format!("{name}-import:{session}")
    }
}

/// Counts of sessions, including those of subagents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HistoryCounts {
    pub total: usize,
    pub new: usize,
    pub grown: usize,
    pub unchanged: usize,
    pub failed: usize,
}

impl HistoryCounts {
    pub fn done(&self) -> usize {
        self.new + self.grown + self.unchanged + self.failed
    }
}

#[derive(Debug)]
pub struct HistoryReport {
    pub counts: HistoryCounts,
    pub unread: Unread,
}

/// A progress report, made after each session.
#[derive(Debug)]
pub struct HistoryStep<'a> {
    /// The session's file, or its id if it is in a database.
    pub session: &'a str,
    pub failure: Option<&'a EngineError>,
    pub so_far: HistoryCounts,
}

/// How much of a program's history has been imported, without subagents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistorySurvey {
    pub total: usize,
    pub imported: usize,
}

pub async fn survey_history(engine: &Engine, program: Program, path: PathBuf) -> Result<HistorySurvey> {
    let survey = move |store: &Store| {
        let (_, mut sessions) = program.open(&path)?;
        sessions.retain(|session| session.parent.is_none() && session.fault.is_none());
        let mut imported = 0;
        for session in &sessions {
            imported += usize::from(store.setting(&program.stamp_key(&session.id))?.is_some());
        }
        Ok(HistorySurvey { total: sessions.len(), imported })
    };
    engine.with_store(survey).await
}

/// Each session keeps its own folder. A session that fails is reported to `on_step`, and the import continues.
pub async fn import_history(
    engine: &Engine,
    program: Program,
    path: PathBuf,
    mut on_step: impl FnMut(HistoryStep<'_>) + Send + 'static,
) -> Result<HistoryReport> {
    let (mut source, sessions) = engine.with_store(move |_| program.open(&path)).await?;
    let places = places(engine, &sessions).await?;
    let import = move |store: &Store| {
        let sessions = parents_first(sessions);
        let mut archived: HashSet<_> = store.archives()?.into_iter().map(|it| it.session.to_string()).collect();
        let (mut failed, mut unread) = (HashSet::new(), Unread::default());
        let mut counts = HistoryCounts { total: sessions.len(), ..HistoryCounts::default() };
        for session in &sessions {
            let Listed { id, parent, .. } = session;
            let outcome = match (&session.fault, parent) {
                (Some(fault), _) => Err(fault.clone()),
                _ if archived.contains(id) || parent.as_ref().is_some_and(|parent| archived.contains(parent)) => {
                    archived.insert(id.clone());
                    Ok(Some(ImportOutcome::Unchanged))
                }
                (_, Some(parent)) if failed.contains(parent) && !is_stored(store, parent)? => {
                    Err(EngineError::invalid(format!("its parent {parent} was not imported")))
                }
                _ => {
                    let place = session.directory.as_ref().and_then(|directory| places.get(directory));
                    source.import(session, &Target { store, stamp_key: program.stamp_key(id), place }, &mut unread)
                }
            };
            match &outcome {
                Ok(None) => counts.total -= 1,
                Ok(Some(ImportOutcome::New)) => counts.new += 1,
                Ok(Some(ImportOutcome::Unchanged | ImportOutcome::UndoIgnored { has_grown: false })) => {
                    counts.unchanged += 1;
                }
                Ok(Some(_)) => counts.grown += 1,
                // Cairn's own disk or database has failed, so the other sessions would fail too.
                Err(error) if *error.kind() == ErrorKind::Internal => return Err(error.clone()),
                Err(_) => {
                    counts.failed += 1;
                    failed.insert(id);
                }
            }
            on_step(HistoryStep { session: &session.name, failure: outcome.as_ref().err(), so_far: counts });
        }
        store.flush()?;
        Ok(HistoryReport { counts, unread })
    };
    engine.with_store(import).await
}

/// Finds the project of each folder that exists on this machine.
async fn places(engine: &Engine, sessions: &[Listed]) -> Result<HashMap<String, SessionPlace>> {
    let mut places = HashMap::new();
    for directory in sessions.iter().filter_map(|session| session.directory.as_ref()) {
        let path = Path::new(directory);
        if !places.contains_key(directory) && path.is_absolute() && path.read_dir().is_ok() {
            places.insert(directory.clone(), engine.instance(path)?.place().await?);
        }
    }
    Ok(places)
}

/// Sorts parents before their children. Sessions whose parents form a cycle come last.
fn parents_first(sessions: Vec<Listed>) -> Vec<Listed> {
    let ids: HashSet<_> = sessions.iter().map(|session| session.id.clone()).collect();
    let (mut ready, mut waiting) = (VecDeque::new(), HashMap::<_, Vec<_>>::new());
    for session in sessions {
        match session.parent.clone().filter(|parent| ids.contains(parent)) {
            Some(parent) => waiting.entry(parent).or_default().push(session),
            None => ready.push_back(session),
        }
    }
    let mut ordered = Vec::new();
    while let Some(session) = ready.pop_front() {
        ready.extend(waiting.remove(&session.id).unwrap_or_default());
        ordered.push(session);
    }
    ordered.extend(waiting.into_values().flatten());
    ordered
}
