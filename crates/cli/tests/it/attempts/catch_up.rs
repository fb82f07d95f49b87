//! Merges after random histories, in which a worktree begins with uncommitted edits and then catches up through git.
//!
//! Each line has an identity, and each version of a file is a set of lines. So the expected result needs no diff.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 300;

type Lines = BTreeSet<usize>;

/// Every line that any version of a file has.
struct AllLines {
    rng: Rng,
    texts: Vec<String>,
    order: Vec<usize>,
    has_repeats: bool,
}

impl AllLines {
    fn insert(&mut self, at: usize) -> usize {
        let id = self.texts.len();
        let is_repeat = self.has_repeats && self.rng.usize(..3) == 0;
        self.texts.push(if is_repeat { ["}", "", ""][self.rng.usize(..3)].into() } else { format!("line {id}") });
        self.order.insert(at, id);
        id
    }

    fn edit(&mut self, version: &Lines) -> Lines {
        let mut edited = version.clone();
        for _ in 0..self.rng.usize(1..=2) {
            let at = self.rng.usize(..=self.order.len());
            if let Some(id) = self.order.get(at).filter(|_| self.rng.bool()) {
                edited.remove(id);
            }
            (0..self.rng.usize(..4)).for_each(|_| _ = edited.insert(self.insert(at)));
        }
        edited
    }

    fn text(&self, title: &str, version: &Lines) -> String {
        let lines = self.order.iter().filter(|id| version.contains(id)).map(|id| format!("{}\n", self.texts[*id]));
        format!("{title}\n{}", ["head 1\nhead 2\n".to_owned(), lines.collect(), "foot\n".into()].concat())
    }
}

/// `version` with the change from `before` to `after` made in it.
fn with_change(version: &Lines, before: &Lines, after: &Lines) -> Lines {
    &(version | &(after - before)) - &(before - after)
}

struct History {
    all: AllLines,
    first_commit: Lines,
    uncommitted: Lines,
    second_commit: Lines,
    /// The worktree's version before its own edits.
    caught_up: Lines,
    worktree: Lines,
    project: Lines,
}

impl History {
    /// In every history the worktree changes the title. Some have repeated lines, and some have further own edits.
    fn random(seed: u64) -> Self {
        let (has_repeats, has_own_edits) = (seed % 3 == 1, seed % 3 == 2);
        let mut all = AllLines { rng: Rng::with_seed(seed), texts: Vec::new(), order: Vec::new(), has_repeats };
        let first_commit: Lines = (0..10).map(|at| all.insert(at)).collect();
        let uncommitted = all.edit(&first_commit);
        let is_committed = all.rng.bool();
        let mut second_commit = all.edit(if is_committed { &uncommitted } else { &first_commit });
        // Only a file that the commit changes gets a new base.
        while all.text("", &second_commit) == all.text("", &first_commit) {
            second_commit = all.edit(&second_commit);
        }
        let mut kept_or_discarded = || match !is_committed && all.rng.bool() {
            true => with_change(&second_commit, &first_commit, &uncommitted),
            false => second_commit.clone(),
        };
        let (caught_up, project) = (kept_or_discarded(), kept_or_discarded());
        let project = if all.rng.bool() { all.edit(&project) } else { project };
        let worktree = if has_own_edits { all.edit(&caught_up) } else { caught_up.clone() };
        Self { all, first_commit, uncommitted, second_commit, caught_up, worktree, project }
    }

    /// `merged` is `None` for a conflict.
    fn is_right(&self, merged: Option<&str>) -> bool {
        let has_own_edits = self.worktree != self.caught_up;
        let Some(merged) = merged else { return has_own_edits || self.all.has_repeats };
        if !has_own_edits {
            return merged == self.all.text("new title", &self.project);
        }
        let expected = with_change(&self.project, &self.caught_up, &self.worktree);
        // The files do not show who dropped or kept a line of the uncommitted edits that only one side has.
        let unclear = &(&self.first_commit ^ &self.uncommitted) & &(&self.project ^ &self.worktree);
        let needed = &(&expected & &self.project) & &self.uncommitted;
        self.all.texts.iter().enumerate().all(|(id, text)| match merged.lines().filter(|line| line == text).count() {
            0 => !expected.contains(&id) || (unclear.contains(&id) && !needed.contains(&id)),
            1 => expected.contains(&id) || unclear.contains(&id),
            _ => false,
        })
    }
}

#[test]
fn a_merge_after_catching_up_brings_only_the_worktrees_own_edits() {
    let histories: Vec<_> = (0..SEEDS).map(|seed| (format!("seed-{seed}"), History::random(seed))).collect();
    let (_model, world) = world_with(&[]);
    let write = |world: &World, folder: PathBuf, title: &str, version: fn(&History) -> &Lines| {
        histories.iter().for_each(|(name, it)| world.write(folder.join(name), it.all.text(title, version(it))));
    };
    write(&world, PathBuf::new(), "title", |it| &it.first_commit);
    let world = world.with_git();
    write(&world, PathBuf::new(), "title", |it| &it.uncommitted);
    world.turn(&["--worktree=w"], &[]);
    let copy = world.worktree("w");
    write(&world, PathBuf::new(), "title", |it| &it.second_commit);
    world.git(&["commit", "-qam", "Work"]);
    world.git(&["-C", copy.to_str().unwrap(), "reset", "-q", "--hard", world.git(&["rev-parse", "HEAD"]).trim()]);
    write(&world, copy.clone(), "new title", |it| &it.worktree);
    write(&world, PathBuf::new(), "title", |it| &it.project);

    let preview = world.cairn(&["merge", "w", "--dry-run", "--format", "json"]).json();
    let conflicts: BTreeSet<_> = preview["conflicts"].as_array().unwrap().iter().map(|it| text(&it["file"])).collect();
    conflicts.iter().for_each(|name| world.write(name, world.read(copy.join(name))));
    world.cairn(&["merge", "w"]).success();
    let merged = |name: &String| (!conflicts.contains(name)).then(|| world.read(name));
    let wrong = histories.iter().filter(|(name, history)| !history.is_right(merged(name).as_deref()));
    assert_eq!(wrong.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
    assert!(conflicts.len() < histories.len() / 8, "{conflicts:?}");
}
