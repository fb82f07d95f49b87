//! Undo and redo of what commands do to a repository.

mod formats;
mod operations;
mod reflogs;
mod refs;
mod stash;
mod transaction;

use cairn_workspace::changes::{Change, Conflicts, Reason, UndoPlan};
use cairn_workspace::record::CallKind;

use super::{Project, both_mechanisms, left, names};

/// Two commits on `main`, a branch with a third, a tag, two stashes, and staged and unstaged edits.
const REPOSITORY: &str = "git init -q -b main; git config gc.auto 0; git config maintenance.auto false
    for n in 1 2; do echo $n > a; echo $n > b; git add .; git commit -qm $n; done; git tag -a v1 -m v1
    git switch -qc side HEAD~; echo side > c; git add c; git commit -qm side; git switch -q main
    for n in 1 2; do echo stash $n > a; git stash -q; done; echo staged > b; git add b; echo unstaged > b";

const PUSHED: &str = "echo 1 > a; git add a; git commit -qm 1
    git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main";

const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

const STATE: &str = "cat .git/HEAD; git for-each-ref; git stash list --format=%H; git ls-files --stage
    git status --porcelain; cat ./?; git fsck --no-dangling --no-progress";

/// Runs a test under both mechanisms, with refs in files and with refs in a reftable.
fn each_ref_format(setup: &str, test: impl Fn(&mut Project)) {
    both_mechanisms(setup, &test);
    with_reftable(setup, test);
}

fn with_reftable(setup: &str, test: impl Fn(&mut Project)) {
    if Project::new("").sh("git init -q --ref-format=reftable || echo unknown") == "unknown\n" {
        return cairn_testkit::skip("this git has no reftables");
    }
    eprintln!("With a reftable");
    both_mechanisms(&format!("mkdir -p ../home; git config --global init.defaultRefFormat reftable; {setup}"), test);
}

impl Project {
    fn git_state(&self) -> String {
        self.sh(STATE)
    }

    fn undo_all(&self, records: &[Vec<Change>]) -> UndoPlan {
        self.apply(self.try_plan(records, Conflicts::Leave).unwrap())
    }
}

#[test]
fn refs_index_and_stash_come_back_whatever_git_tidies_meanwhile() {
    let commands = [
        "git commit -qam 3",
        "git commit -qa --amend -m other",
        "git stash -q; git switch -q side; git rebase -q main",
        "git reset -q --hard HEAD~",
        "git stash drop -q 'stash@{1}'",
        "git stash clear; git branch -qD side; git tag -d v1; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git switch -qc new; git commit -qam 3; git tag v2; git branch -m side renamed",
        "git worktree add -q ../other side",
    ];
    for (number, command) in commands.into_iter().enumerate() {
        // Refs are packed before the command, after it, or never.
        let (earlier, later) = [("true", "true"), ("git gc -q", "true"), ("true", "git pack-refs --all")][number % 3];
        each_ref_format(&format!("{REPOSITORY}; {earlier}"), |project| {
            let before = project.git_state();
            let changes = project.agent(command);
            project.sh(later);
            let after = project.git_state();
            let undo = project.undo(&changes);
            assert_eq!((project.git_state(), left(&undo)), (before, vec![]), "{command}");
            project.sh(later);
            let redo = project.undo(&undo.changes);
            assert_eq!((project.git_state(), left(&redo)), (after, vec![]), "{command}");
        });
    }
}

#[test]
fn a_deleted_repository_comes_back_whole_and_is_listed_once() {
    each_ref_format(&format!("{REPOSITORY}; git gc -q"), |project| {
        let before = project.listing();
        let undo = project.undo(&project.agent("rm -rf .git"));
        assert_eq!((project.listing(), names(&undo.listed)), (before, vec![".git"]));
        project.undo(&undo.changes);
        assert!(!project.root.join(".git").exists());
    });
}

#[test]
fn a_new_repository_goes_unless_someone_has_worked_in_it() {
    for (user, stays) in [("touch a; git status -s", false), ("git commit -qm mine --allow-empty", true)] {
        each_ref_format("echo 1 > a", |project| {
            let changes = project.agent("git init -q; git add a; git commit -qm 1");
            project.sh(user);
            let (before, undo) = (project.listing(), project.undo(&changes));
            if stays {
                assert_eq!((project.listing(), left(&undo)), (before, vec![(".git", Reason::RepositoryInUse)]));
            } else {
                assert_eq!((project.sh("ls -A"), left(&undo)), ("a\n".into(), vec![]));
            }
        });
    }
}

#[test]
fn what_the_user_staged_since_stays_staged() {
    each_ref_format(REPOSITORY, |project| {
        let changes = project.agent("git reset -q; git rm -q --cached a");
        project.sh("echo mine > d; git add d");
        project.undo(&changes);
        assert_eq!(project.sh("git status --porcelain"), "MM b\nA  d\n");
    });
}

#[test]
fn a_command_that_only_refreshes_the_index_leaves_nothing_to_list() {
    each_ref_format(REPOSITORY, |project| {
        assert_eq!(project.undo(&project.agent("touch -t 202001010000 a; git status -s")).listed, []);
    });
}

#[test]
fn a_repository_with_a_lost_copy_is_left_whole_and_the_files_come_back() {
    for lost in [".git/index", ".git/refs/heads/main"] {
        both_mechanisms(REPOSITORY, |project| {
            let changes = project.agent("git commit -qam 3; git tag v2; rm a");
            let copy = changes.iter().find(|change| change.path.ends_with(lost)).unwrap().before.blob().unwrap();
            project.blobs.blobs.lock().remove(&copy);
            let (refs, undo) = (project.sh("git for-each-ref"), project.undo(&changes));
            assert!(matches!(left(&undo)[..], [(".git", Reason::CopyExpired)]), "{:?}", undo.left);
            assert_eq!((project.sh("git for-each-ref"), names(&undo.listed)), (refs, vec!["a"]));
        });
    }
}

#[test]
fn in_a_linked_working_tree_git_is_undone_or_the_gap_is_reported() {
    let setup = "git init -q ../main; cd ../main; git commit -qm 1 --allow-empty; git worktree add -q ../project
        cd ../project; echo 1 > a; git add a; git commit -qm 2";
    each_ref_format(setup, |project| {
        assert_eq!(project.record("echo 2 > a", |_| {}).gaps, [].into());
        let (commit, recorded) = (project.sh("git rev-parse HEAD"), project.record("git reset -q HEAD~", |_| {}));
        if project.recorder.infers(CallKind::Command) {
            assert!(recorded.gaps.iter().any(|gap| gap.contains("git folder is outside")), "{:?}", recorded.gaps);
        } else {
            project.undo(&recorded.exact);
            assert_eq!((project.sh("git rev-parse HEAD"), recorded.gaps), (commit, [].into()));
        }
    });
}

#[test]
fn a_shallow_commit_keeps_its_line_for_as_long_as_its_history_is_incomplete() {
    let setup = "git init -q -b main ../other; for n in 1 2 3; do git -C ../other commit -qm $n --allow-empty; done
        git init -q -b main; git commit -qm mine --allow-empty";
    each_ref_format(setup, |project| {
        let changes = project.agent("git fetch -q --depth 1 ../other main");
        project.sh("git branch mine FETCH_HEAD");
        assert_eq!(left(&project.undo(&changes)), []);
        assert_eq!(project.sh("git gc -q; git log --format=%s mine"), "3\n");

        let changes = project.agent("git fetch -q --depth 2 ../other main");
        project.sh("git branch older mine~");
        let undo = project.undo(&changes);
        assert_eq!(project.sh("git log --format=%s mine; git log --format=%s older"), "3\n2\n");
        project.undo(&undo.changes);
        assert_eq!(project.sh("git log --format=%s mine"), "3\n2\n");

        project.sh("git fetch -q --unshallow ../other main");
        project.undo(&project.agent("git fetch -q --depth 1 ../other main"));
        assert_eq!(project.sh("git log --format=%s mine; test ! -e .git/shallow"), "3\n2\n1\n");
    });
}

#[test]
fn a_shared_index_stays_for_the_index_that_needs_it() {
    each_ref_format(&format!("{REPOSITORY}; git config core.splitIndex true"), |project| {
        let changes = project.agent("git update-index --split-index; git commit -qam 3");
        let staged = project.sh("git commit -qm mine --allow-empty; git ls-files --stage");
        project.undo(&changes);
        assert_eq!(project.sh("git ls-files --stage"), staged);
    });
}

#[test]
fn a_submodule_that_the_user_has_committed_in_keeps_its_link() {
    let setup = "git init -q -b main ../other; git -C ../other commit -qm 1 --allow-empty; git init -q -b main";
    each_ref_format(setup, |project| {
        let changes = project.agent("git -c protocol.file.allow=always submodule -q add ../other lib/s");
        let mine = project.sh("cd lib/s; git commit -qm mine --allow-empty; git rev-parse HEAD");
        let undo = project.undo(&changes);
        assert!(left(&undo).contains(&(".git/modules/lib/s", Reason::RepositoryInUse)), "{:?}", undo.left);
        assert_eq!(project.sh("git -C lib/s rev-parse HEAD"), mine);
    });
}
