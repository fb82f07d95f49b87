//! Says which steps wrote the lines of a file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cairn_protocol::text::decode;
use cairn_protocol::{TracedLine, Why, WhyQuery};
use cairn_store::Store;
use cairn_workspace::blob::BlobId;
use cairn_workspace::changes::{LineHashes, MAX_TEXT_BYTES};
use cairn_workspace::worktree::Worktree;
use cairn_workspace::{file, path};

use crate::changes::{steps, why};
use crate::{Engine, EngineError, Instance, Result};

const MOST_TRACED_LINES: usize = 1_000_000;

impl Engine {
    pub async fn why(&self, instance: &Instance, query: WhyQuery) -> Result<Why> {
        // This moves the sessions of a renamed project to its new path.
        let project = instance.origin().await?.project.clone();
        let root = instance.repository().filter(|_| instance.copy.is_none()).map(|it| it.root().to_owned());
        let base = if query.root == Some(true) { instance.worktree() } else { instance.directory() };
        let (real, environment) =
            (instance.confined(&base.join(&query.path).to_string_lossy())?, self.environment().clone());
        let trace = move |store: &Store| {
            // A file in a worktree has the history of the project's file too.
            let original = Worktree::containing(&environment, &real)
                .map(|copy| copy.project.join(path::relative(&real, &copy.root)));
            let folder = path::real(&environment.dirs().worktrees()).unwrap_or_default();
            let copies =
                root.map(|root| store.copies_of(&project, &path::relative(&real, &root), &folder)).transpose()?;
            let names = Vec::from_iter(std::iter::once(real.clone()).chain(original));
            trace(store, &names, &copies.unwrap_or_default(), &real, &query)
        };
        self.shared.with_store(trace).await
    }
}

/// `names` are the paths of the file's own history, and `copies` those of the same file in worktrees.
fn trace(store: &Store, names: &[PathBuf], copies: &[PathBuf], file: &Path, query: &WhyQuery) -> Result<Why> {
    let refused =
        |cause: &dyn std::fmt::Display| EngineError::invalid(format!("Cannot trace {}: {cause}.", query.path));
    let content = file::read(file, MAX_TEXT_BYTES).map_err(|error| refused(&error))?;
    let content = content.ok_or_else(|| EngineError::not_found(format!("There is no file {}.", query.path)))?;
    let hashes = LineHashes::of(&content).ok_or_else(|| refused(&"it is binary, or in UTF-16"))?;
    let text = decode(&content);
    if query.line.is_none() && text.lines().nth(MOST_TRACED_LINES).is_some() {
        return Err(refused(&"it has more than a million lines").with_hint("Ask about one line.".to_owned()));
    }
    let lines: Vec<_> =
        (1..).zip(text.lines()).filter(|(number, _)| query.line.is_none_or(|it| it == *number)).collect();
    if let Some(line) = query.line.filter(|_| lines.is_empty()) {
        let hint = format!("Its lines are numbered from 1 to {}.", text.lines().count());
        return Err(refused(&format!("it has no line {line}")).with_hint(hint));
    }
    let (version, indexes) = ((BlobId::of(&content), hashes), || lines.iter().map(|line| line.0 as usize - 1));
    let mut authors = why::authors(store, names, version.clone(), indexes())?;
    // The user may have brought a worktree's lines over with git, which no log shows.
    for copy in copies {
        let unknown = Vec::from_iter(indexes().filter(|index| !authors.contains_key(index)));
        let found = why::authors(store, std::slice::from_ref(copy), version.clone(), unknown.into_iter())?;
        authors
            .extend(found.into_iter().map(|(index, author)| (index, why::LineAuthor { is_certain: false, ..author })));
    }

    let (mut answer, mut described) = (Why { lines: Vec::new(), steps: Vec::new() }, HashMap::new());
    let mut turns = steps::KnownTurns::new();
    for (number, text) in lines {
        let (author, mut step) = (authors.get(&(number as usize - 1)), None);
        if let Some(call) = author.map(|author| &author.call) {
            let key = (call.session.clone(), call.seq);
            if !described.contains_key(&key) {
                let traced = steps::describe(store, call, &mut turns)?;
                described.insert(key.clone(), traced.is_some().then_some(answer.steps.len()));
                answer.steps.extend(traced);
            }
            step = described[&key];
        }
        let uncertain = step.and(author).is_some_and(|author| !author.is_certain);
        answer.lines.push(TracedLine { number, text: text.to_owned(), step, uncertain });
    }
    Ok(answer)
}
