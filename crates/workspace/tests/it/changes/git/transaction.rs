//! Applying a plan to a repository when git runs meanwhile, a write fails, or a crash has interrupted it.

use std::fs;

use cairn_workspace::blob::Blobs;
use cairn_workspace::changes::{self, Change, LeftPath, UndoPlan};

use super::{Project, REPOSITORY, both_mechanisms, each_ref_format, with_reftable};

const AGENT: &str = "git commit -qam 3; git tag v2; git branch -qD side";
/// With the first, the undo restores the old tables. With the second, it adds a table.
const USERS: [&str; 2] = ["true", "git tag mine"];

impl Project {
    fn failures(&self, plan: &UndoPlan) -> Vec<LeftPath> {
        changes::apply(&*self.blobs, &self.root, &plan.changes).left
    }

    /// Makes the write of `change` fail.
    fn lose_content(&self, change: &Change) {
        self.blobs.blobs.lock().remove(&change.after.blob().unwrap()).unwrap();
    }
}

fn written<'a>(plan: &'a UndoPlan, name: &str) -> &'a Change {
    let mut writes = plan.changes.iter().filter(|it| it.before != it.after && it.after.is_file());
    writes.find(|it| it.path.to_str().unwrap().contains(name)).unwrap()
}

#[test]
fn a_reftable_that_git_changes_or_locks_after_planning_is_left_whole() {
    let cases = [("git update-ref refs/other HEAD", "changed"), ("touch .git/reftable/tables.list.lock", "locked")];
    for (user, (meanwhile, reason)) in USERS.into_iter().flat_map(|user| cases.map(|case| (user, case))) {
        with_reftable(REPOSITORY, |project| {
            let changes = project.agent(AGENT);
            project.sh(user);
            let plan = project.plan(&changes);
            project.sh(meanwhile);
            let (before, failures) = (project.listing(), project.failures(&plan));
            assert!(project.listing() == before, "{user}; {meanwhile}");
            assert!(failures[0].reason.to_string().contains(reason), "{failures:?}");
            let reported = |left: &LeftPath| plan.listed_as.get(&left.path).cloned().unwrap_or_default();
            let reported: Vec<_> = failures.iter().flat_map(reported).collect();
            assert!(plan.listed.len() > 3 && plan.listed.iter().all(|it| reported.contains(&it.path)), "{reported:?}");
        });
    }
}

#[test]
fn a_new_repository_is_not_removed_if_git_changes_its_reftable_after_planning() {
    with_reftable("echo 1 > a", |project| {
        let plan = project.plan(&project.agent("git init -q; git add a; git commit -qm 1"));
        project.sh("git tag mine");
        let before = project.listing();
        assert_ne!(project.failures(&plan), []);
        assert!(project.listing() == before);
    });
}

#[test]
fn a_reftable_is_left_whole_if_a_table_cannot_be_written() {
    for user in USERS {
        with_reftable(REPOSITORY, |project| {
            let changes = project.agent(&format!("{AGENT}; git pack-refs"));
            project.sh(user);
            let (before, plan) = (project.listing(), project.plan(&changes));
            project.lose_content(written(&plan, ".ref"));
            assert_ne!(project.failures(&plan), []);
            assert!(project.listing() == before, "{user}");
        });
    }
}

#[test]
fn no_ref_is_written_if_an_object_cannot_be() {
    each_ref_format(REPOSITORY, |project| {
        let side = project.sh("git rev-parse side");
        let object = format!("objects/{}/{}", &side[..2], side[2..].trim());
        let changes = project.agent(&format!("git branch -qD side; {}", super::PRUNE));
        let (before, plan) = (project.git_state(), project.plan(&changes));
        project.lose_content(written(&plan, &object));
        assert_ne!(project.failures(&plan), []);
        assert_eq!(project.git_state(), before);
    });
}

#[test]
fn no_ref_is_lost_if_the_file_that_it_moves_to_cannot_be_written() {
    let cases = [
        ("true", "git pack-refs --all", "refs/heads/side"),
        ("git pack-refs --all", "git branch -qD side; git branch side v1", "packed-refs"),
    ];
    for (setup, agent, lost) in cases {
        both_mechanisms(&format!("{REPOSITORY}; {setup}"), |project| {
            let changes = project.agent(agent);
            let (before, plan) = (project.git_state(), project.plan(&changes));
            project.lose_content(written(&plan, lost));
            assert_ne!(project.failures(&plan), []);
            assert_eq!(project.git_state(), before, "{agent}");
        });
    }
}

#[test]
fn an_undo_that_crashed_while_it_held_the_lock_is_finished() {
    for user in USERS {
        with_reftable(REPOSITORY, |project| {
            let (main, changes) = (project.sh("git rev-parse main"), project.agent(AGENT));
            project.sh(user);
            let plan = project.plan(&changes);
            let list = project.blobs.get(written(&plan, "tables.list").after.blob().unwrap()).unwrap();
            project.sh("cp -p .git/reftable/tables.list .git/reftable/tables.list.lock");
            fs::write(project.root.join(".git/reftable/tables.list.lock"), list).unwrap();
            // The second time stands for a crash after the last write.
            assert_eq!([project.failures(&plan), project.failures(&plan)], [[], []]);
            assert_eq!(project.sh("git branch later side; git rev-parse main"), main);
        });
    }
}

#[test]
fn a_lock_that_the_agent_left_does_not_stop_the_undo() {
    with_reftable(REPOSITORY, |project| {
        let before = project.git_state();
        project.undo(&project.agent(&format!("{AGENT}; touch .git/reftable/tables.list.lock")));
        assert_eq!(project.git_state(), before);
        project.sh("git tag later");
    });
}

#[test]
fn no_branch_is_deleted_before_head_has_left_it() {
    for packing in ["true", "git pack-refs --all"] {
        both_mechanisms(REPOSITORY, |project| {
            let changes = project.agent(&format!("git switch -qc new; git commit -qam 3; {packing}"));
            let (commit, plan) = (project.sh("git rev-parse HEAD"), project.plan(&changes));
            project.lose_content(written(&plan, ".git/HEAD"));
            assert_ne!(project.failures(&plan), []);
            assert_eq!(project.sh("git rev-parse HEAD"), commit, "{packing}");
        });
    }
}

#[test]
fn an_interrupted_undo_is_finished_and_can_be_redone_after_git_has_changed_the_refs() {
    const USER: &str = "git tag mine v1; git pack-refs --all";
    const READ: &str = "git symbolic-ref HEAD; git for-each-ref refs/heads; git ls-files --stage";
    // The crash comes before any write, or just after the list of refs was replaced.
    let written_so_far: [&[&str]; 2] = [&[], &["HEAD", ".ref", "tables.list", "packed-refs"]];
    for (names, switch) in written_so_far.into_iter().flat_map(|it| [(it, "true"), (it, "git switch -qc new")]) {
        each_ref_format(&format!("{REPOSITORY}; git pack-refs --all"), |project| {
            let before = project.sh(READ);
            let changes = project.agent(&format!("{switch}; {AGENT}"));
            let (after, plan) = (project.sh(READ), project.plan(&changes));
            let is_written = |it: &&Change| {
                let path = it.path.to_str().unwrap();
                it.after.is_file() && !path.contains("logs/") && names.iter().any(|name| path.ends_with(name))
            };
            let part: Vec<_> = plan.changes.iter().filter(is_written).cloned().collect();
            assert_eq!(changes::apply(&*project.blobs, &project.root, &part).left, []);
            project.sh(USER);
            let left = changes::resume(&*project.blobs, &project.root, &project.environment, &plan.changes);
            assert_eq!((left, project.sh(READ)), (vec![], before), "{names:?} {switch}");
            project.undo(&plan.changes);
            assert_eq!(project.sh(&format!("{READ}; git tag")), after + "mine\nv1\nv2\n", "{names:?} {switch}");
        });
    }
}

#[test]
fn an_interrupted_undo_leaves_a_branch_that_the_user_has_committed_to_since() {
    each_ref_format(REPOSITORY, |project| {
        let plan = project.plan(&project.agent("git switch -qc new; git commit -qam 3"));
        project.sh("git commit -qm mine --allow-empty");
        let before = project.git_state();
        let left = changes::resume(&*project.blobs, &project.root, &project.environment, &plan.changes);
        let paths: Vec<_> = left.iter().map(|it| it.path.to_str().unwrap()).collect();
        let owned: Vec<_> = paths.iter().map(Into::into).collect();
        assert_eq!(UndoPlan::of_logged(&plan.changes, &owned).listed, []);
        assert_eq!((paths, project.git_state()), (vec![".git/HEAD", ".git/index", ".git/refs/heads/new"], before));
    });
}
