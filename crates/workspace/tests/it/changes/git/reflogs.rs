//! What undo and redo leave in reflogs.

use cairn_workspace::changes::Conflicts;

use super::{PUSHED, REPOSITORY, each_ref_format, left};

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
    each_ref_format(REPOSITORY, |project| {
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
fn a_forced_undo_enters_the_dropped_commit_where_git_keeps_no_reflogs() {
    let setup = "git init -q -b main; git config core.logAllRefUpdates false; git commit -qm 1 --allow-empty";
    each_ref_format(setup, |project| {
        let changes = project.agent("git commit -qm 2 --allow-empty");
        let mine = project.sh("git commit -qm mine --allow-empty; git rev-parse HEAD");
        project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert_eq!(project.sh("git gc -q --prune=now; git log -1 --format=%H 'main@{1}'"), mine);
    });
}

#[test]
fn a_long_reflog_comes_back_whole() {
    const READ: &str = "git log -g --date=raw --format='%H %gn %ge %gd %gs' side";
    let setup = format!(
        "{REPOSITORY}; for n in $(seq 600); do
            printf 'start\\nupdate refs/heads/side %s\\ncommit\\n' main~ main
        done | GIT_COMMITTER_DATE='2090-02-02 02:02 -0330' git -c core.fsync=none update-ref -m moved --stdin"
    );
    each_ref_format(&setup, |project| {
        let (before, changes) = (project.sh(READ), project.agent("git branch -qD side"));
        project.sh("git tag mine");
        project.undo(&changes);
        assert_eq!((project.sh(READ), before.lines().count()), (before.clone(), 1202));
        assert_eq!(project.sh(&format!("git pack-refs --all; git fsck --no-dangling --no-progress; {READ}")), before);
    });
}

#[test]
fn reflogs_that_only_the_agent_changed_are_restored_after_the_user_changed_another_ref() {
    const READ: &str = "for name in HEAD main side; do git log -g --date=raw --format='%H %gd %gs' $name; done";
    let commands = [
        "git reflog expire --expire=now main side HEAD",
        "git reflog delete --rewrite 'main@{1}' 'HEAD@{2}'",
        "git commit -qam 3",
    ];
    for agent in commands {
        each_ref_format(REPOSITORY, |project| {
            let (before, changes) = (project.sh(READ), project.agent(agent));
            let (after, undo) = (project.sh(&format!("git tag mine; {READ}")), project.undo(&changes));
            assert_eq!((project.sh(READ), left(&undo)), (before, vec![]), "{agent}");
            project.sh("git tag later; git pack-refs --all");
            project.undo(&undo.changes);
            assert_eq!(project.sh(READ), after, "{agent}");
        });
    }
}

#[test]
fn reflog_entries_whose_commits_the_user_has_pruned_do_not_come_back() {
    let setup = format!("{REPOSITORY}; git commit -qm lost; git reset -q --soft HEAD~");
    for user in ["git prune", "git tag mine; git prune"] {
        each_ref_format(&setup, |project| {
            let changes = project.agent("git reflog expire --expire=now main HEAD");
            project.sh(user);
            project.undo(&changes);
            let entries = project.sh("git fsck --no-dangling --no-progress; git log -g --format=%gs main");
            assert_eq!(entries, "commit: 2\ncommit (initial): 1\n");
        });
    }
}

#[test]
fn a_forced_undo_enters_the_dropped_commit_in_the_reflog_of_a_linked_working_tree() {
    let setup = format!("git init -q -b main; {PUSHED}; git worktree add -q -b side linked");
    for user in ["git commit -qm mine --allow-empty", "git -C .. push -q origin side"] {
        each_ref_format(&setup, |project| {
            let start = project.sh("git rev-parse side");
            let changes = project.agent("git -C linked commit -qm 2 --allow-empty");
            let dropped = project.sh(&format!("cd linked; {user}; git rev-parse HEAD"));
            project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
            assert_eq!(project.sh("git -C linked log -g -2 --format=%H HEAD"), start + &dropped, "{user}");
        });
    }
}

#[test]
fn a_forced_undo_enters_the_commit_of_a_tag_that_it_deletes_or_moves() {
    for (agent, name) in [("git tag new", "new"), ("git tag -f v1 side", "v1")] {
        each_ref_format(REPOSITORY, |project| {
            let (main, changes) = (project.sh("git rev-parse main"), project.agent(agent));
            let mine = project.sh("git commit-tree -m mine 'main^{tree}'");
            project.sh(&format!("git tag -fam mine {name} {mine}"));
            project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
            assert_eq!(project.sh("git gc -q --prune=now; git log -g -2 --format=%H HEAD"), main + &mine);
            assert!(project.sh("git log -g -2 --format=%gs HEAD").contains(&format!("tag {name}")));
        });
    }
}

#[test]
fn the_entry_for_a_branch_with_a_long_name_fits_a_small_reftable_block() {
    super::with_reftable("git init -q; git commit -qm 1 --allow-empty", |project| {
        let name = "é".repeat(70);
        let changes = project.agent(&format!("git branch {name}"));
        project.sh(&format!("git update-ref refs/heads/{name} $(git commit-tree -m mine -p HEAD 'HEAD^{{tree}}')"));
        project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert!(
            project
                .sh("git -c reftable.blockSize=256 pack-refs; git log -g --format=%gs HEAD")
                .contains("deleted branch ééé")
        );
    });
}

#[test]
fn entries_that_the_agent_expired_come_back_after_a_commit_by_the_user() {
    each_ref_format(REPOSITORY, |project| {
        let reflogs = || ["main", "HEAD"].map(|name| project.sh(&format!("git log -g --format=%gs {name}")));
        let (before, changes) = (reflogs(), project.agent("git reflog expire --expire=all main HEAD"));
        project.sh("git commit -qm mine");
        project.undo(&changes);
        assert_eq!(reflogs(), before.map(|entries| format!("commit: mine\n{entries}")));
    });
}
