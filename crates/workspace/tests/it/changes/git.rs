//! Undo and redo of what commands do to a repository.

use cairn_workspace::changes::{Change, Conflicts, Reason, UndoPlan};
use cairn_workspace::record::CallKind;

use super::{Project, both_mechanisms, left, names};

/// Two commits on `main`, a branch with a third, a tag, two stashes, and staged and unstaged edits.
const REPOSITORY: &str = "git init -q -b main; git config gc.auto 0; git config maintenance.auto false
    for n in 1 2; do echo $n > a; echo $n > b; git add .; git commit -qm $n; done; git tag -a v1 -m v1
    git switch -qc side HEAD~; echo side > c; git add c; git commit -qm side; git switch -q main
    for n in 1 2; do echo stash $n > a; git stash -q; done; echo staged > b; git add b; echo unstaged > b";

const STATE: &str = "cat .git/HEAD; git for-each-ref; git stash list --format=%H; git ls-files --stage
    git status --porcelain; cat ./?; git fsck --no-dangling --no-progress";

/// Runs a test under both mechanisms, with refs in files and with refs in a reftable.
fn each_ref_format(setup: &str, test: impl Fn(&mut Project)) {
    both_mechanisms(setup, &test);
    if Project::new("").sh("git init -q --ref-format=reftable || echo unknown") == "unknown\n" {
        return cairn_testkit::skip("this git has no reftables");
    }
    eprintln!("With a reftable");
    both_mechanisms(&format!("mkdir -p ../home; git config --global init.defaultRefFormat reftable; {setup}"), &test);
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
fn a_branch_that_the_user_has_moved_stays_with_head_and_the_index() {
    each_ref_format(REPOSITORY, |project| {
        let changes = project.agent("git switch -qc new; git commit -qam 3; git tag v2");
        let mine = project.sh("echo mine > d; git add d; git commit -qm mine; git gc -q; git rev-parse HEAD");
        let undo = project.undo(&changes);
        let expected = [
            (".git/HEAD", Reason::RefMoved),
            (".git/index", Reason::HeadStays),
            (".git/refs/heads/new", Reason::RefMoved),
        ];
        assert_eq!((left(&undo), names(&undo.listed)), (expected.to_vec(), vec![".git/refs/tags/v2"]));
        assert_eq!(project.sh("git fsck --no-dangling --no-progress; git rev-parse HEAD; git tag"), mine + "v1\n");
    });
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
fn a_pushed_commit_stays_whoever_pushed_it_and_a_pulled_one_does_not() {
    let setup = format!("{REPOSITORY}; git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q");
    for (agent, user) in [("git push -q origin main", "true"), ("true", "git push -q origin main")] {
        each_ref_format(&setup, |project| {
            let changes = project.agent(&format!("git commit -qm 3; git branch unpushed side; {agent}"));
            let tips =
                "git rev-parse main origin/main; git -C ../remote rev-parse main; git -C ../remote fsck --no-dangling";
            let (pushed, undo) = (project.sh(&format!("{user}; {tips}")), project.undo(&changes));
            assert!(left(&undo).contains(&(".git/refs/heads/main", Reason::Pushed)), "{:?}", undo.left);
            assert_eq!((project.sh(tips), project.sh("git branch --list unpushed")), (pushed, String::new()));
        });
    }
    let theirs = "git clone -q ../remote ../theirs; cd ../theirs; git commit -qm 3 --allow-empty; git push -q";
    each_ref_format(&format!("{setup}; git push -q origin main:backup; {theirs}"), |project| {
        let before = project.git_state();
        let undo = project.undo(&project.agent("git pull -q --ff-only origin main"));
        assert_eq!((project.git_state(), left(&undo)), (before, vec![]));
    });
}

#[test]
fn no_ref_is_made_to_name_a_commit_that_the_user_has_pruned() {
    const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";
    each_ref_format(REPOSITORY, |project| {
        let changes = project.agent("git branch -qD side");
        project.sh(PRUNE);
        assert_eq!(left(&project.undo(&changes)), [(".git/refs/heads/side", Reason::CommitPruned)]);

        // The agent's own commit was stored, so a redo brings it back.
        let changes = project.agent("git commit -qam 3");
        let (commit, undo) = (project.sh("git rev-parse HEAD"), project.undo(&changes));
        project.sh(PRUNE);
        project.undo(&undo.changes);
        assert_eq!(project.sh("git fsck --no-dangling --no-progress; git rev-parse HEAD"), commit);
    });
}

#[test]
fn several_commands_are_undone_across_the_users_own_commit_on_another_branch() {
    each_ref_format(REPOSITORY, |project| {
        let main = project.sh("git rev-parse main");
        let first = project.agent("git commit -qam 3; git gc -q");
        let mine =
            project.sh("git branch -f side $(git commit-tree -m mine -p side 'side^{tree}'); git rev-parse side");
        let second = project.agent("git commit -q --amend -m 4; git pack-refs --all");
        assert_eq!(left(&project.undo_all(&[first, second])), []);
        assert_eq!(project.sh("git fsck --no-dangling --no-progress; git rev-parse main side"), main + &mine);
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
fn a_branch_that_the_user_has_checked_out_since_is_neither_deleted_nor_moved() {
    let cases = [
        ("git branch new", "git switch -q new", ".git/refs/heads/new"),
        ("git branch new; git pack-refs --all", "git worktree add -q ../other new", ".git/refs/heads/new"),
        ("git branch -qf side main", "git switch -q side", ".git/refs/heads/side"),
        ("git branch -qf side main", "git worktree add -q ../other side", ".git/refs/heads/side"),
    ];
    for (agent, user, branch) in cases {
        each_ref_format(REPOSITORY, |project| {
            let changes = project.agent(agent);
            project.sh(user);
            let (before, undo) = (project.git_state(), project.undo(&changes));
            assert_eq!((project.git_state(), left(&undo)), (before, vec![(branch, Reason::CheckedOut)]), "{user}");
        });
    }
}

#[test]
fn the_index_stays_with_a_branch_that_the_user_has_made_since() {
    each_ref_format(REPOSITORY, |project| {
        let (main, changes) = (project.sh("git rev-parse main"), project.agent("git commit -qam 3"));
        let mine = project.sh("git switch -qc mine; git rev-parse mine");
        assert_eq!(left(&project.undo(&changes)), [(".git/index", Reason::HeadStays)]);
        assert_eq!(project.sh("git diff --cached --name-only; git rev-parse main HEAD"), main + &mine);
    });
}

#[test]
fn commits_before_and_after_the_user_switched_branches_are_undone_together() {
    each_ref_format(&format!("{REPOSITORY}; git reset -q --hard"), |project| {
        let tips = project.sh("git rev-parse main side");
        let first = project.agent("git commit -qm 3 --allow-empty");
        project.sh("git switch -q side");
        let second = project.agent("echo 4 > c; git commit -qam 4");
        assert_eq!(left(&project.undo_all(&[first, second])), []);
        assert_eq!(project.sh("git status --porcelain; git rev-parse main HEAD"), tips);
    });
}

const PUSHED: &str = "echo 1 > a; git add a; git commit -qm 1
    git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main";

#[test]
fn a_tag_that_may_have_been_pushed_stays_unless_the_undo_is_forced() {
    each_ref_format(&format!("git init -q -b main; {PUSHED}"), |project| {
        let changes = project.agent("git tag v1; git push -q origin v1; git commit -qm 2 --allow-empty; git tag v2");
        assert_eq!(left(&project.undo(&changes)), [(".git/refs/tags/v1", Reason::MayBePushed)]);
        assert_eq!(project.sh("git tag"), "v1\n");
        project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert_eq!(project.sh("git tag"), "");
    });
}

#[test]
fn a_reflog_that_others_wrote_to_keeps_its_entries_and_ends_where_its_ref_is() {
    const MINE: &str = "git commit -qm mine --allow-empty";
    let cases = [
        ("git commit -qam 3", MINE, Conflicts::Overwrite),
        ("git commit -qam 3", "git commit -qm mine --allow-empty; git pack-refs --all", Conflicts::Overwrite),
        ("git switch -qc new; git commit -qam 3", MINE, Conflicts::Overwrite),
        ("git switch -q --detach; git commit -qam 3", MINE, Conflicts::Overwrite),
        ("git commit -qam 3", "git switch -q --detach; git switch -q main", Conflicts::Leave),
    ];
    for (agent, user, conflicts) in cases {
        each_ref_format(REPOSITORY, |project| {
            let (start, changes) = (project.sh("git rev-parse main"), project.agent(agent));
            let dropped = project.sh(&format!("{user}; git rev-parse HEAD"));
            let undo = project.apply(project.try_plan(&[changes], conflicts).unwrap());
            assert!(undo.ref_ids.values().any(|id| id == dropped.trim()), "{agent}: {:?}", undo.ref_ids);
            let tops = "git log -g -1 --format=%H main; git log -g -2 --format=%H HEAD; git fsck --no-dangling";
            assert_eq!(project.sh(tops), [&*start, &start, &dropped].concat(), "{agent}; {user}");

            project.undo(&undo.changes);
            assert_eq!(project.sh("git rev-parse HEAD; git log -g -1 --format=%H HEAD"), dropped.repeat(2));
        });
    }
}

#[test]
fn a_forced_undo_brings_back_deleted_reflog_entries_and_keeps_later_ones() {
    both_mechanisms(REPOSITORY, |project| {
        project.sh("git commit -qm precious; git reset -q --soft HEAD~");
        let reflogs = || ["main", "HEAD"].map(|name| project.sh(&format!("git log -g --format=%gs {name}")));
        let (before, changes) =
            (reflogs(), project.agent("git reflog expire --expire=now main HEAD; git commit -qam 3"));
        project.sh("git commit -qm mine --allow-empty");
        project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert_eq!(reflogs(), before.map(|entries| format!("cairn: undo or redo\ncommit: mine\ncommit: 3\n{entries}")));
    });
}

#[test]
fn the_stashes_that_the_user_made_or_dropped_since_stay_so() {
    const MINE: &str = "echo mine > a; git stash push -qm mine a";
    let cases = [
        ("git stash push -qm agent b", MINE, "mine 2 1"),
        ("git stash drop -q", MINE, "mine 2 1"),
        ("git stash drop -q 'stash@{1}'", MINE, "mine 2 1"),
        ("git stash clear", MINE, "mine 2 1"),
        ("git stash push -qm agent b", "git stash drop -q 'stash@{1}'", "1"),
        ("git stash push -qm agent b", "git stash drop -q 'stash@{1}'; git stash drop -q 'stash@{1}'", ""),
        ("git stash drop -q 'stash@{1}'", "git stash drop -q", "1"),
    ];
    let setup = REPOSITORY.replace("git stash -q", "git stash push -qm $n");
    let stashes = |project: &Project| {
        let listed = project.sh("git fsck --no-dangling --no-progress; git stash list --format=%gs");
        assert_eq!(project.sh("git rev-parse -q --verify stash || true"), project.sh("git stash list -1 --format=%H"));
        listed.lines().map(|line| line.trim_start_matches("On main: ")).collect::<Vec<_>>().join(" ")
    };
    for (number, (agent, user, expected)) in cases.into_iter().enumerate() {
        each_ref_format(&setup, |project| {
            let changes = project.agent(agent);
            project.sh(user);
            let (before, conflicts) = (stashes(project), [Conflicts::Leave, Conflicts::Overwrite][number % 2]);
            let undo = project.apply(project.try_plan(&[changes], conflicts).unwrap());
            assert_eq!((&*stashes(project), left(&undo)), (expected, vec![]), "{agent}; {user}");
            assert!(names(&undo.listed).contains(&".git/refs/stash"), "{agent}; {user}");
            project.undo(&undo.changes);
            assert_eq!(stashes(project), before, "{agent}; {user}");
        });
    }
}

#[test]
fn a_forced_undo_keeps_unrelated_refs_and_enters_a_deleted_branch_in_the_reflog() {
    each_ref_format(REPOSITORY, |project| {
        let (main, changes) = (project.sh("git rev-parse main"), project.agent("git branch new"));
        let mine = project.sh("git branch -f new $(git commit-tree -m mine -p new 'new^{tree}'); git rev-parse new");
        project.sh("git branch unrelated side; git pack-refs --all");
        project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert_eq!(project.sh("git branch --format='%(refname:short)'"), "main\nside\nunrelated\n");
        assert_eq!(project.sh("git gc -q --prune=now; git log -g -2 --format=%H HEAD"), main + &mine);
        assert!(project.sh("git log -g -2 --format=%gs HEAD").contains("deleted branch new"));
    });
}

#[test]
fn refs_are_reversed_in_a_repository_with_sha_256_ids() {
    each_ref_format(&REPOSITORY.replace("git init", "git init --object-format=sha256"), |project| {
        let (main, changes) = (project.sh("git rev-parse main"), project.agent("git commit -qam 3"));
        project.sh("git tag mine side");
        assert_eq!(left(&project.undo(&changes)), []);
        assert_eq!(project.sh("git rev-parse main; git tag"), main + "mine\nv1\n");
    });
}

#[test]
fn a_stash_that_the_user_has_pruned_is_reported_and_the_rest_is_restored() {
    const GC: &str = "git gc -q --prune=now";
    let cases = [
        ("git stash drop -q", "git prune".to_owned(), 1, true),
        ("git stash drop -q", format!("git stash -q; {GC}"), 2, true),
        ("git stash -q", format!("git stash drop -q; {GC}"), 2, false),
    ];
    for (agent, user, count, is_reported) in cases {
        each_ref_format(REPOSITORY, |project| {
            let changes = project.agent(&format!("{agent}; git branch new"));
            project.sh(&user);
            let undo = project.undo(&changes);
            assert_eq!(left(&undo).contains(&(".git/refs/stash", Reason::CommitPruned)), is_reported, "{user}");
            let listed = project.sh("git fsck --no-dangling --no-progress; git branch --list new; git stash list");
            assert_eq!(listed.lines().count(), count, "{user}: {listed}");
        });
    }
}

#[test]
fn a_stash_whose_reflog_has_expired_is_kept() {
    const EXPIRE: &str = "git reflog expire --expire=now --all";
    for conflicts in [Conflicts::Leave, Conflicts::Overwrite] {
        each_ref_format(REPOSITORY, |project| {
            let changes = project.agent("git stash push -q b");
            let mine = project.sh(&format!("echo mine > a; git stash -q; {EXPIRE}; git rev-parse stash"));
            project.apply(project.try_plan(&[changes], conflicts).unwrap());
            assert_eq!(project.sh("git rev-parse stash"), mine);

            let changes = project.agent("echo agent > a; git stash -q");
            project.sh("git tag mine");
            project.undo(&changes);
            assert_eq!(project.sh("git rev-parse stash"), mine);
        });
    }
}

#[test]
fn stashes_of_one_commit_are_told_apart_and_keep_their_authors_dates_and_messages() {
    let setup = format!("{REPOSITORY}; git config --global i18n.logOutputEncoding ISO-8859-1");
    each_ref_format(&format!("mkdir -p ../home; {setup}"), |project| {
        let changes = project.agent("git stash push -qm agent b");
        project.sh("export GIT_COMMITTER_DATE='2020-02-02 02:02 +0200'; echo mine > a; git stash push -qm café a
            git stash store -m again 'stash@{1}'");
        let list = || project.sh("git stash list --encoding=UTF-8 --date=raw --format='%H %gn %ge %gd %gs'");
        let expected: String = list().split_inclusive('\n').filter(|line| !line.ends_with("agent\n")).collect();
        project.undo(&changes);
        assert_eq!((list(), expected.lines().count()), (expected.clone(), 4));
    });
}

#[test]
fn a_deleted_branch_stays_deleted_if_its_name_clashes_with_a_new_one() {
    for (old, new) in [("x/y", "x"), ("x", "x/y")] {
        for packing in ["true", "git pack-refs --all"] {
            each_ref_format(&format!("{REPOSITORY}; git branch {old}"), |project| {
                let changes = project.agent(&format!("git branch -qD {old} side"));
                project.sh(&format!("git branch {new}; {packing}"));
                let undo = project.undo(&changes);
                assert_eq!(left(&undo), [(&*format!(".git/refs/heads/{old}"), Reason::NameTaken)]);
                let branches = project.sh("git gc -q; git branch --format='%(refname:short)'");
                assert_eq!(branches, format!("main\nside\n{new}\n"));
            });
        }
    }
}

#[test]
fn a_renamed_or_deleted_branch_gets_its_reflog_back() {
    for agent in ["git branch -m side other", "git branch -qD side"] {
        each_ref_format(REPOSITORY, |project| {
            let reflog = || project.sh("git log -g --date=raw --format='%H %gn %gd %gs' side");
            let (before, changes) = (reflog(), project.agent(agent));
            project.sh("git tag mine");
            project.undo(&changes);
            assert_eq!(reflog(), before);
        });
    }
}

#[test]
fn a_cherry_pick_that_the_agent_began_is_ended_after_the_user_changed_a_ref() {
    let setup = format!("{REPOSITORY}; git commit -qam 3; echo other > c; git add c; git commit -qm 4");
    each_ref_format(&setup, |project| {
        let changes = project.agent("! git cherry-pick side");
        let before = project.sh("git tag mine; git rev-parse HEAD");
        let undo = project.undo(&changes);
        assert_eq!(
            project.sh("! git rev-parse -q --verify CHERRY_PICK_HEAD; git status -s; git rev-parse HEAD"),
            before
        );
        assert_eq!((left(&undo), names(&undo.listed)), (vec![], vec![".git/index", "c"]));
    });
}

#[test]
fn a_branch_that_the_user_is_rebasing_is_not_moved() {
    let setup = format!("{REPOSITORY}; git commit -qam 3; git switch -q side");
    each_ref_format(&setup, |project| {
        let changes = project.agent("echo conflict > a; git commit -qam conflict");
        project.sh("! git rebase -q main");
        let undo = project.undo(&changes);
        assert!(left(&undo).contains(&(".git/refs/heads/side", Reason::CheckedOut)), "{:?}", undo.left);
        project.sh("git add -A; GIT_EDITOR=true git rebase --continue");
    });
}

#[test]
fn what_the_user_did_since_in_a_linked_working_tree_stays() {
    let setup = format!("{REPOSITORY}; git branch other; git worktree add -q linked side");
    let cases = [
        ("git branch new; git commit -qm 3 --allow-empty", "git switch -q new"),
        ("git switch -q other", "git commit -qm mine --allow-empty"),
    ];
    for (agent, user) in cases {
        each_ref_format(&setup, |project| {
            let changes = project.agent(&format!("cd linked; {agent}"));
            let head = "git symbolic-ref HEAD; git rev-parse HEAD";
            let before = project.sh(&format!("cd linked; {user}; {head}"));
            project.undo(&changes);
            assert_eq!(project.sh(&format!("cd linked; {head}")), before, "{agent}");
        });
    }
    each_ref_format(REPOSITORY, |project| {
        let changes = project.agent("git worktree add -q linked side");
        let mine = project.sh("cd linked; git commit -qm mine --allow-empty; git rev-parse HEAD");
        project.undo(&changes);
        assert_eq!(project.sh("git -C linked rev-parse HEAD"), mine);
    });
}

#[test]
fn refs_that_git_has_locked_are_left() {
    each_ref_format(REPOSITORY, |project| {
        let changes = project.agent("git branch new");
        project.sh("touch .git/refs/heads/new.lock 2> /dev/null || touch .git/reftable/tables.list.lock");
        assert!(matches!(left(&project.undo(&changes))[..], [(_, Reason::Locked)]));
        project.sh("git rev-parse new");
    });
}

#[test]
fn a_forced_undo_enters_the_dropped_commit_where_git_keeps_no_reflogs() {
    let setup = "git init -q -b main; git config core.logAllRefUpdates false; git commit -qm 1 --allow-empty";
    each_ref_format(setup, |project| {
        let changes = project.agent("git commit -qm 2 --allow-empty");
        let mine = project.sh("git commit -qm mine --allow-empty; git rev-parse HEAD");
        project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert_eq!(project.sh("git gc -q --prune=now; git log -1 --format=%H 'main@{1}'"), mine);
    });
}
