//! Random trees, changed in turns by an agent and a user. Every line that is written is unique and names its author.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use cairn_workspace::changes::Change;
use cairn_workspace::snapshot::Options;
use fastrand::Rng;

use super::{Listing, Node, Project};

const SEEDS: u64 = 100;
const NAMES: &[&[u8]] = &[
    b"a",
    b"b c",
    b"-d",
    "語".as_bytes(),
    #[cfg(target_os = "linux")]
    b"\xff",
];

struct Game {
    project: Project,
    rng: Rng,
    lines: u32,
}

impl Game {
    fn new(seed: u64) -> Self {
        let watch_from = if seed.is_multiple_of(2) { 0 } else { usize::MAX };
        let project = Project::with("", Options { watch_from, ..Options::default() });
        let mut game = Self { project, rng: Rng::with_seed(seed), lines: 0 };
        game.play("original", 25);
        game
    }

    fn text(&mut self, author: &str, lines: usize) -> Vec<u8> {
        let mut line = || {
            self.lines += 1;
            let end = self.rng.choice([&b"\n"[..], b"\n", b"\r\n", b"\xe9\n"]).unwrap();
            [format!("{author} {}", self.lines).as_bytes(), end].concat()
        };
        (0..lines).flat_map(|_| line()).collect()
    }

    /// A name in an existing folder, which may be taken.
    fn place(&mut self, listing: &Listing) -> PathBuf {
        let folders = listing.iter().filter(|(_, node)| matches!(node, Node::Folder(_))).map(|(path, _)| &**path);
        let folder = self.rng.choice(folders.chain([Path::new("")]).collect::<Vec<_>>()).unwrap();
        self.project.root.join(folder).join(OsStr::from_bytes(self.rng.choice(NAMES).unwrap()))
    }

    fn play(&mut self, author: &str, moves: usize) {
        for _ in 0..moves {
            // A move that the system refuses, such as a folder into itself, is simply not made.
            self.make_move(author).ok();
        }
    }

    fn make_move(&mut self, author: &str) -> io::Result<()> {
        let listing = self.project.listing();
        let place = self.place(&listing);
        let existing = self.rng.choice(&listing).map(|(path, node)| (self.project.root.join(path), node));
        match (self.rng.u8(..16), existing) {
            (0..=5, Some((path, Node::File(content, _)))) => {
                let mut lines: Vec<_> = content.lines_with_terminator().map(<[u8]>::to_vec).collect();
                let start = self.rng.usize(..=lines.len());
                let (end, added) = (lines.len().min(start + self.rng.usize(..2)), self.rng.usize(..3));
                lines.splice(start..end, [self.text(author, added)]);
                fs::write(path, lines.concat())
            }
            (6, Some((path, Node::Folder(_)))) => fs::remove_dir_all(path),
            (6 | 7, Some((path, _))) => fs::remove_file(path),
            (8, Some((path, _))) => fs::rename(path, place),
            (9, Some((path, Node::File(..) | Node::Folder(_)))) => {
                fs::set_permissions(path, Permissions::from_mode(0o700 | self.rng.u32(..0o100)))
            }
            (10, _) => symlink(OsStr::from_bytes(self.rng.choice(NAMES).unwrap()), place),
            (11 | 12, _) => fs::create_dir(place),
            (13, _) if !place.is_symlink() => fs::write(place, [self.text(author, 1), vec![0, b'\n']].concat()),
            _ if !place.is_symlink() => fs::write(place, self.text(author, 8)),
            _ => Ok(()),
        }
    }

    fn agent(&mut self) -> Vec<Change> {
        if self.rng.u8(..4) == 0 {
            self.project.tracker.persist().unwrap();
            self.project.restart();
        }
        self.project.scan();
        let moves = self.rng.usize(1..5);
        self.play("agent", moves);
        self.project.scan().changes
    }
}

fn lines_by(author: &str, listing: &Listing) -> BTreeSet<BString> {
    let contents =
        listing.values().filter_map(|node| if let Node::File(content, _) = node { Some(content) } else { None });
    contents.flat_map(|content| content.lines()).filter(|line| line.starts_with_str(author)).map(Into::into).collect()
}

#[test]
fn any_number_of_steps_is_undone_and_redone_exactly() {
    for seed in 0..SEEDS {
        let mut game = Game::new(seed);
        let steps: Vec<_> = (0..4).map(|_| (game.project.listing(), game.agent())).collect();
        let (end, back_to) = (game.project.listing(), game.rng.usize(..steps.len()));
        let changes: Vec<_> = steps[back_to..].iter().flat_map(|(_, changes)| changes.clone()).collect();
        let undo = game.project.undo(&changes);
        assert_eq!((&game.project.listing(), &undo.left), (&steps[back_to].0, &vec![]), "seed {seed}");
        game.project.undo(&undo.changes);
        assert_eq!(game.project.listing(), end, "seed {seed}");
    }
}

#[test]
fn no_line_of_the_users_is_lost_and_redo_gives_back_the_exact_tree() {
    let (mut merges, mut conflicts) = (0, 0);
    for seed in 0..SEEDS {
        let mut game = Game::new(seed);
        let mut changes = Vec::new();
        for _ in 0..3 {
            changes.extend(game.agent());
            game.play("user", 3);
        }
        let before = game.project.listing();
        let undo = game.project.undo(&changes);
        let after = game.project.listing();

        let lost: Vec<_> = lines_by("user", &before).difference(&lines_by("user", &after)).cloned().collect();
        assert_eq!(lost, Vec::<BString>::new(), "seed {seed}");
        let agents = |path: &Path| changes.iter().any(|change| change.path == path);
        for (path, node) in before.iter().filter(|(path, _)| !agents(path)) {
            assert_eq!(after.get(path), Some(node), "seed {seed}: {path:?} is not the agent's");
        }

        let redo = game.project.undo(&undo.changes);
        assert_eq!((game.project.listing(), redo.left), (before, vec![]), "seed {seed}");
        (merges, conflicts) = (merges + undo.merged.len(), conflicts + undo.left.len());
    }
    assert!(merges > 10 && conflicts > 10, "{merges} merges and {conflicts} conflicts do not test much");
}

#[test]
fn an_undo_that_stopped_halfway_is_finished_by_applying_it_again() {
    for seed in 0..SEEDS {
        let mut game = Game::new(seed);
        let start = game.project.listing();
        let changes = [game.agent(), game.agent(), game.agent()].concat();
        let plan = game.project.plan(&changes);
        let part: Vec<_> = plan.changes.iter().filter(|_| game.rng.bool()).cloned().collect();
        cairn_workspace::changes::apply(&*game.project.blobs, &game.project.root, &part);
        let plan = game.project.apply(plan);
        game.project.apply(plan);
        assert_eq!(game.project.listing(), start, "seed {seed}");
    }
}
