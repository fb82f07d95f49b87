//! Undo and redo of a stopped rebase, merge, cherry-pick or bisection.

use cairn_workspace::changes::{Conflicts, Reason};

use super::{Project, each_ref_format, left};

/// The first two commits of `side` conflict with `main`.
const DIVERGED: &str = "git init -q -b main; git config core.editor true
    commit() { echo $2 > $1; git add $1; git commit -qm $2; }
    commit a 0; commit b 0; git switch -qc side; commit a s1; commit b s2; git switch -q main; commit a m1; commit b m2
    git switch -q side";
const CONTINUE: &str = "echo r > a; git add a; ! git rebase --continue";
const FINISH: &str = "echo r > a; echo r > b; git add a b; git rebase --continue";
const COMMIT: &str = "echo mine > e; git add e; git commit -qm mine";

impl Project {
    /// What is checked out, and all that git knows of an operation.
    fn operation(&self) -> String {
        self.sh("git symbolic-ref -q HEAD || true; git rev-parse HEAD; git for-each-ref; git ls-files --stage
            git rev-parse -q --verify CHERRY_PICK_HEAD || true
            grep -rs '' .git/rebase-* .git/sequencer .git/MERGE_HEAD .git/MERGE_MSG .git/BISECT_LOG | sort")
    }
}

#[test]
fn an_operation_that_someone_has_continued_stays_whole_even_if_the_undo_is_forced() {
    let cases = [
        ("! git rebase main", CONTINUE, ".git/rebase-merge"),
        ("! git rebase --apply main", CONTINUE, ".git/rebase-apply"),
        ("git bisect start side side~2", "git bisect good", ".git/BISECT_LOG"),
        ("! git merge main", "git merge --abort; ! git merge main~", ".git/MERGE_HEAD"),
    ];
    for (agent, user, reported) in cases {
        each_ref_format(DIVERGED, |project| {
            let changes = [project.agent(agent)];
            project.sh(user);
            let before = project.operation();
            for conflicts in [Conflicts::Leave, Conflicts::Overwrite] {
                let undo = project.apply(project.try_plan(&changes, conflicts).unwrap());
                assert!(left(&undo).contains(&(reported, Reason::OperationChanged)), "{agent}: {:?}", undo.left);
                assert_eq!(project.operation(), before, "{agent}");
            }
        });
    }
}

#[test]
fn a_rebase_that_the_agent_began_and_finished_in_several_commands_is_undone() {
    each_ref_format(DIVERGED, |project| {
        let before = project.operation();
        let changes = ["! git rebase main", CONTINUE, FINISH].map(|command| project.agent(command));
        let undo = project.apply(project.try_plan(&changes, Conflicts::Leave).unwrap());
        assert_eq!((project.operation(), left(&undo)), (before, vec![]));
        assert_eq!(project.sh("git status --short"), "");
    });
}

#[test]
fn an_operation_that_the_agent_ended_does_not_come_back_on_top_of_a_later_commit() {
    let rebasing = format!("! git rebase main; {CONTINUE}");
    let cases = [
        (&*rebasing, FINISH),
        ("! git merge main", "git commit -qam merged"),
        ("! git merge main", "git merge --abort"),
        ("! git cherry-pick main~ main", "git cherry-pick --abort"),
        ("! git rebase main; git reset -q --hard", "git rebase --quit"),
    ];
    for (setup, agent) in cases {
        each_ref_format(&format!("{DIVERGED}; {setup}"), |project| {
            let changes = project.agent(agent);
            project.sh(COMMIT);
            let before = project.operation();
            project.undo(&changes);
            assert_eq!(project.operation(), before, "{agent}");
        });
    }
}

#[test]
fn a_finished_rebase_comes_back_only_with_its_branch() {
    let setup = format!(
        "{DIVERGED}; git init -q --bare ../remote; git remote add origin ../remote; ! git rebase main; {CONTINUE}"
    );
    each_ref_format(&setup, |project| {
        let (stopped, changes) = (project.operation(), [project.agent(FINISH)]);
        project.sh("git push -q origin side");
        let (pushed, undo) = (project.operation(), project.undo_all(&changes));
        assert!(left(&undo).contains(&(".git/HEAD", Reason::RebasedBranchStays)), "{:?}", undo.left);
        assert_eq!(project.operation(), pushed);

        project.apply(project.try_plan(&changes, Conflicts::Overwrite).unwrap());
        project.sh("git remote remove origin");
        assert_eq!(project.operation(), stopped);
    });
}

#[test]
fn an_aborted_merge_comes_back_after_the_user_changed_another_ref() {
    each_ref_format(&format!("{DIVERGED}; ! git merge main"), |project| {
        let (before, changes) = (project.operation(), project.agent("git merge --abort"));
        project.sh("git tag mine; git tag -d mine");
        assert_eq!((left(&project.undo(&changes)), project.operation()), (vec![], before));
    });
}

#[test]
fn a_rebase_stays_if_its_autostash_holds_work_that_cannot_be_put_back() {
    each_ref_format(&format!("{DIVERGED}; echo work > b"), |project| {
        let changes = project.agent("! git rebase --autostash main");
        project.sh("echo other > b");
        let undo = project.undo(&changes);
        assert!(left(&undo).contains(&(".git/rebase-merge", Reason::HoldsEarlierContent("b".into()))));
        assert_eq!(project.sh("git rebase --abort > /dev/null; cat b"), "work\n");
    });
}

#[test]
fn a_rebase_that_the_user_has_continued_can_still_be_finished_after_the_undo() {
    each_ref_format(&format!("{DIVERGED}; commit d s3"), |project| {
        let changes = project.agent("! git rebase main");
        project.sh(CONTINUE);
        assert!(left(&project.undo(&changes)).contains(&("d", Reason::OperationChanged)));
        project.sh(FINISH);
        assert_eq!(project.sh("git status -sb; cat d"), "## side\ns3\n");
    });
}
