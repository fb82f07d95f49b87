//! Undo and redo of branches, tags and `HEAD`.

use cairn_workspace::changes::{Conflicts, Reason};

use super::{PRUNE, PUSHED, REPOSITORY, each_ref_format, left, names};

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
fn refs_are_reversed_in_a_repository_with_sha_256_ids() {
    each_ref_format(&REPOSITORY.replace("git init", "git init --object-format=sha256"), |project| {
        let (main, changes) = (project.sh("git rev-parse main"), project.agent("git commit -qam 3"));
        project.sh("git tag mine side");
        assert_eq!(left(&project.undo(&changes)), []);
        assert_eq!(project.sh("git rev-parse main; git tag"), main + "mine\nv1\n");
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
        assert!(matches!(left(&project.undo(&changes))[..], [(".git", Reason::Locked(_))]));
        project.sh("git rev-parse new");
    });
}

#[test]
fn forcing_the_undo_of_a_pushed_branch_reports_the_commit_that_it_was_at() {
    each_ref_format(&format!("git init -q -b main; {PUSHED}"), |project| {
        let start = project.sh("git rev-parse main");
        let changes = project.agent("git commit -qm 2 --allow-empty; git push -q");
        let pushed = project.sh("git rev-parse main");
        let undo = project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        let branch = std::path::Path::new(".git/refs/heads/main");
        assert_eq!((&*undo.ref_ids[branch], undo.overwritten.contains(branch)), (pushed.trim(), true));
        assert_eq!(project.sh("git rev-parse main origin/main"), start + &pushed);
    });
}

#[test]
fn pruned_objects_are_noticed_when_the_undo_restores_other_objects() {
    each_ref_format(&format!("{REPOSITORY}; git gc -q"), |project| {
        let spare = project.sh("echo spare | git hash-object -w --stdin");
        let (folder, file) = spare.trim().split_at(2);
        let changes = project.agent(&format!(
            "rm -f .git/objects/{folder}/{file}; git branch -qD side; git stash drop -q; git reset -q"
        ));
        project.sh("git reflog expire --expire=now HEAD; git gc -q --prune=now");
        let expected = [
            (".git/index", Reason::StagedPruned),
            (".git/refs/heads/side", Reason::CommitPruned),
            (".git/refs/stash", Reason::CommitPruned),
        ];
        assert_eq!(left(&project.undo(&changes)), expected);
        assert_eq!(project.sh(&format!("git fsck --no-dangling --no-progress; git cat-file -p {spare}")), "spare\n");
    });
}

#[test]
fn a_deleted_pack_or_list_of_alternates_counts_as_restored() {
    let borrowing = "mv .git/objects ../objects; mkdir -p .git/objects/info
        echo ../../../objects > .git/objects/info/alternates";
    let cases = [("git gc -q", "pack/*.pack"), ("git gc -q", "pack/*.idx"), (borrowing, "info/alternates")];
    for (setup, deleted) in cases {
        each_ref_format(&format!("{REPOSITORY}; {setup}"), |project| {
            let before = project.git_state();
            let undo = project.undo(&project.agent(&format!("git branch -qD side; rm -f .git/objects/{deleted}")));
            assert_eq!((left(&undo), project.git_state()), (vec![], before), "{deleted}");
        });
    }
}

#[test]
fn a_restored_commit_gets_no_ref_if_the_user_has_pruned_its_parent() {
    each_ref_format(REPOSITORY, |project| {
        let undo = project.undo(&project.agent("git branch new $(git commit-tree -m new -p side 'side^{tree}')"));
        project.sh(&format!("git branch -qD side; {PRUNE}"));
        assert_eq!(left(&project.undo(&undo.changes)), [(".git/refs/heads/new", Reason::CommitPruned)]);
        assert_eq!(project.sh("git gc -q; git branch --list new"), "");
    });
}

#[test]
fn a_renamed_remote_gets_its_refs_back_and_one_that_stays_is_reported() {
    const TRACKING: &str = "git remote; git for-each-ref --format='%(refname) %(symref) %(objectname)' refs/remotes";
    let setup = format!("git init -q -b main; {PUSHED}; git remote set-head origin main");
    for user in ["true", "git tag mine"] {
        each_ref_format(&setup, |project| {
            let (before, changes) = (project.sh(TRACKING), project.agent("git remote rename origin other"));
            let (after, undo) = (project.sh(&format!("{user}; {TRACKING}")), project.undo(&changes));
            assert_eq!((project.sh(TRACKING), left(&undo)), (before, vec![]));
            project.undo(&undo.changes);
            assert_eq!(project.sh(TRACKING), after);
        });
    }
    each_ref_format(&setup, |project| {
        let changes = project.agent("git remote rename origin other; git commit -qm 2 --allow-empty; git push -q");
        let undo = project.undo(&changes);
        assert!(left(&undo).contains(&(".git/refs/remotes/other/main", Reason::Pushed)), "{:?}", undo.left);
    });
}

#[test]
fn symbolic_refs_and_annotated_tags_come_back_after_the_user_changed_a_ref() {
    const READ: &str = "git symbolic-ref refs/heads/dangling; git show-ref --dereference v1";
    each_ref_format(&format!("{REPOSITORY}; git symbolic-ref refs/heads/dangling refs/heads/none"), |project| {
        let before = project.sh(READ);
        let changes = project.agent("git symbolic-ref -d refs/heads/dangling; git tag -d v1");
        project.sh("git tag mine");
        assert_eq!((left(&project.undo(&changes)), project.sh(READ)), (vec![], before));
    });
}

#[test]
fn thousands_of_deleted_refs_come_back() {
    const LIST: &str = "git for-each-ref refs/tags; git rev-parse t1 t1234 t-1 t/1 t999";
    let setup = format!(
        "{REPOSITORY}; seq -f 'create refs/tags/t%g HEAD' 2000 | git update-ref --stdin; git tag t-1; git tag t/1; git pack-refs --all"
    );
    each_ref_format(&setup, |project| {
        let before = project.sh(LIST);
        let changes = project.agent("git tag -d $(git tag) > /dev/null");
        project.sh("git branch mine; git pack-refs --all");
        project.undo(&changes);
        assert_eq!(project.sh(LIST), before);
        assert_eq!(project.sh(&format!("git gc -q; {LIST}")), before);
    });
}

#[test]
fn a_reftable_with_a_damaged_table_is_left_and_reported() {
    // In turn: the file is cut short, its checksum is wrong, and its first block claims to be longer than the file.
    let overwrite = "printf '\\377\\377' | dd of=$table bs=1 conv=notrunc seek";
    let damages =
        ["echo REFT > $table".into(), format!("{overwrite}=$(($(wc -c < $table) - 9))"), format!("{overwrite}=25")];
    for damage in damages {
        super::with_reftable(REPOSITORY, |project| {
            let changes = project.agent("git branch new");
            project.sh(&format!("git tag mine; table=.git/reftable/$(tail -1 .git/reftable/tables.list); {damage}"));
            let (before, undo) = (project.listing(), project.undo(&changes));
            assert!(matches!(left(&undo)[..], [(".git/reftable", Reason::Failed(_))]), "{:?}", undo.left);
            assert_eq!(project.listing(), before);
        });
    }
}

#[test]
fn head_and_the_index_stay_when_the_user_moved_head_between_two_commands() {
    let cases = [
        ("git commit -qam 3", "git switch -qc mine"),
        ("git switch -qc new; git commit -qam 3", "git commit -qm mine --allow-empty"),
    ];
    for (agent, user) in cases {
        each_ref_format(REPOSITORY, |project| {
            const READ: &str = "git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage";
            let first = project.agent(agent);
            let before = project.sh(&format!("{user}; {READ}"));
            let undo = project.undo_all(&[first, project.agent("git tag v2")]);
            assert!(left(&undo).contains(&(".git/index", Reason::HeadStays)), "{agent}: {:?}", undo.left);
            assert_eq!(project.sh(&format!("{READ}; git tag")), before + "v1\n", "{agent}");
        });
    }
}

#[test]
fn a_second_undo_does_not_restore_a_branch_whose_ancestor_was_pruned() {
    let setup = "git init -q -b main; git commit -qm 1 --allow-empty; git switch -qc old
        git commit -qm packed --allow-empty; git gc -q; git commit -qm loose --allow-empty; git switch -q main";
    each_ref_format(setup, |project| {
        let changes = project.agent("git branch -qD old; git reflog expire --expire=all --all; git prune");
        project.sh("git gc -q --prune=now");
        let first = project.undo(&changes);
        let second = project.apply(project.try_plan(&[changes, first.changes], Conflicts::Overwrite).unwrap());
        assert_eq!(left(&second), [(".git/refs/heads/old", Reason::CommitPruned)]);
        assert_eq!(project.sh("git gc -q; git branch --list old"), "");
    });
}

#[test]
fn a_shallow_fetch_is_redone() {
    let setup = "git init -q -b main ../other; for n in 1 2; do git -C ../other commit -qm $n --allow-empty; done
        git init -q -b main; git commit -qm mine --allow-empty";
    each_ref_format(setup, |project| {
        let undo = project.undo(&project.agent("git fetch -q --depth 1 ../other main:fetched"));
        assert_eq!(left(&project.undo(&undo.changes)), []);
        assert_eq!(project.sh("git log --format=%s fetched"), "2\n");

        project.sh(&format!("git branch -qD fetched; {PRUNE}"));
        let undo = project.undo(&project.agent("git fetch -q --depth 1 ../other main:fetched"));
        project.sh(PRUNE);
        assert_eq!(left(&project.undo(&undo.changes)), []);
        assert_eq!(project.sh("git log --format=%s fetched"), "2\n");
    });
}

#[test]
fn head_of_a_linked_working_tree_goes_back_with_its_branch_if_the_user_made_no_commit() {
    for user in ["git gc -q", "git -C linked reset -q"] {
        each_ref_format(&format!("{REPOSITORY}; git worktree add -q linked side"), |project| {
            let changes = project.agent("cd linked; git switch -qc new; git commit -qm 3 --allow-empty");
            project.sh(user);
            assert_eq!(left(&project.undo(&changes)), [], "{user}");
            assert_eq!(project.sh("git -C linked status -sb; git branch --list new"), "## side\n", "{user}");
        });
    }
}

#[test]
fn a_branch_stays_if_head_of_its_linked_working_tree_is_locked() {
    each_ref_format(&format!("{REPOSITORY}; git worktree add -q linked side"), |project| {
        let changes = project.agent("git -C linked switch -qc new");
        project.sh("cd .git/worktrees/linked; touch reftable/tables.list.lock 2> /dev/null || touch HEAD.lock");
        project.undo(&changes);
        assert_eq!(project.sh("git -C linked status -sb"), "## new\n");
    });
}

#[test]
fn refs_are_left_if_git_fails_to_check_them() {
    each_ref_format(&format!("git init -q -b main; {PUSHED}"), |project| {
        let changes = project.agent("git switch -qc new; git commit -qm 2 --allow-empty; git push -qu origin new");
        let before = project.git_state();
        project.sh("mkdir -p ../home; echo '[broken' >> ../home/.gitconfig");
        let undo = project.undo(&changes);
        project.sh("rm ../home/.gitconfig");
        assert!(matches!(&left(&undo)[..], [(".git", it)] if it.to_string().contains("bad config")), "{:?}", undo.left);
        assert_eq!(project.git_state(), before);
    });
}

#[test]
fn refs_come_back_in_a_repository_that_the_agent_made_unreadable() {
    let damages = ["rm -r .git/refs", "rm -rf .git/objects", "echo junk > .git/HEAD", "echo '[broken' >> .git/config"];
    for damage in damages.into_iter().chain(["echo junk > .git/packed-refs"]) {
        each_ref_format(&format!("{REPOSITORY}; git pack-refs --all"), |project| {
            let before = project.git_state();
            let undo = project.undo(&project.agent(&format!("git branch -qD side; {damage}")));
            assert_eq!((left(&undo), project.git_state()), (vec![], before), "{damage}");
        });
    }
}

#[test]
fn a_pull_is_redone_with_its_remote_tracking_branch() {
    let theirs = "git clone -qb main ../remote ../theirs; cd ../theirs; git commit -qm 2 --allow-empty";
    for push in ["git push -q", "git reset -q --soft HEAD~; git commit -q --amend -m other; git push -qf"] {
        each_ref_format(&format!("git init -q -b main; {PUSHED}; {theirs}; {push}"), |project| {
            let changes = project.agent("git fetch -q; git merge -q --ff-only origin/main || true");
            let (after, undo) = (project.git_state(), project.undo(&changes));
            assert_eq!((left(&project.undo(&undo.changes)), project.git_state()), (vec![], after), "{push}");
        });
    }
}

#[test]
fn a_branch_that_stays_keeps_its_upstream() {
    each_ref_format(&format!("git init -q -b main; {PUSHED}"), |project| {
        let (config, changes) =
            (project.text(".git/config"), project.agent("git branch -m trunk; git config my.key 1"));
        project.sh("git commit -qm mine --allow-empty");
        let undo = project.undo(&changes);
        let upstreams = project.sh("! git config my.key; git branch --format='%(refname:short) %(upstream:short)'");
        assert_eq!(upstreams, "main origin/main\ntrunk origin/main\n");
        project.apply(project.try_plan(&[changes, undo.changes], Conflicts::Overwrite).unwrap());
        assert_eq!(project.text(".git/config"), config);
    });
}

#[test]
fn a_locked_repository_is_left_whole_with_the_name_of_the_lock_and_is_restored_later() {
    for lock in [".git/packed-refs.lock", ".git/HEAD.lock", ".git/index.lock", ".git/refs/heads/new.lock"] {
        super::both_mechanisms(&format!("{REPOSITORY}; git pack-refs --all"), |project| {
            let before = project.git_state();
            let changes = project.agent("git branch -qD side; git switch -qc new; git commit -qam 3");
            let after = project.sh(&format!("touch {lock}; git for-each-ref"));
            let undo = project.undo(&changes);
            assert_eq!((left(&undo), names(&undo.listed)), (vec![(".git", Reason::Locked(lock.into()))], vec![]));
            assert_eq!(project.sh(&format!("rm {lock}; git for-each-ref")), after);
            project.undo_all(&[changes, undo.changes]);
            assert_eq!(project.git_state(), before);
        });
    }
}

#[test]
fn a_new_branch_is_removed_although_it_names_the_earlier_commit_of_a_branch_that_stays() {
    each_ref_format(REPOSITORY, |project| {
        let changes = project.agent("git branch backup; git commit -qam 3");
        project.sh("git commit -qm mine --allow-empty");
        let expected = [(".git/index", Reason::HeadStays), (".git/refs/heads/main", Reason::RefMoved)];
        assert_eq!(left(&project.undo(&changes)), expected);
        assert_eq!(project.sh("git branch --list backup"), "");
    });
}
