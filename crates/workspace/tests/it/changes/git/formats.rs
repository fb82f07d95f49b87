//! Undo and redo in a repository whose ref format or hash has changed.

use cairn_workspace::changes::{Conflicts, Reason};

use super::{Project, both_mechanisms, left, names};

const COMMIT: &str = "echo 2 > a; git add a; git commit -qm 2";

/// Runs a test from each ref format, and gives it the name of the other.
fn from_each_format(test: impl Fn(&mut Project, &str, &str)) {
    if Project::new("").sh("git init -q; git refs migrate --ref-format=reftable || echo unknown") == "unknown\n" {
        return cairn_testkit::skip("this git cannot migrate refs");
    }
    for (format, other) in [("files", "reftable"), ("reftable", "files")] {
        // Git before 2.48 cannot migrate reflogs.
        let setup = format!(
            "git init -q -b main --ref-format={format}; git config core.logAllRefUpdates false
            echo 1 > a; git add a; git commit -qm 1; git branch old"
        );
        both_mechanisms(&setup, |project| test(project, format, other));
    }
}

/// Commands that change the format of a repository.
fn conversions(format: &str, other: &str) -> [String; 3] {
    let recreate = |options| format!("rm -rf .git; git init -q -b main {options}; git add a; git commit -qm new");
    [
        format!("git refs migrate --ref-format={other}"),
        recreate(format!("--ref-format={other}")),
        recreate(format!("--ref-format={format} --object-format=sha256")),
    ]
}

fn assert_left_whole(project: &Project, changes: &[super::Change], case: &str) {
    for conflicts in [Conflicts::Leave, Conflicts::Overwrite] {
        let plan = project.try_plan(&[changes.to_vec()], conflicts).unwrap();
        let is_left = matches!(&left(&plan)[..], [(".git", reason)] if reason.to_string().contains("format"));
        assert!(is_left && plan.listed.is_empty(), "{case}: {:?} {:?}", plan.left, names(&plan.listed));
        let before = project.listing();
        project.apply(plan);
        assert!(project.listing() == before, "{case}");
    }
}

#[test]
fn a_change_of_format_is_undone_and_redone_whole() {
    for number in 0..3 {
        from_each_format(|project, format, other| {
            let agent = &conversions(format, other)[number];
            let (before, changes) = (project.git_state(), project.agent(&format!("{agent}; {COMMIT}")));
            project.sh("touch -t 202001010000 a");
            let (after, undo) = (project.git_state(), project.undo(&changes));
            assert_eq!((left(&undo), names(&undo.listed)), (vec![], vec![".git", "a"]), "{agent}");
            assert_eq!(project.git_state(), before, "{agent}");
            project.undo(&undo.changes);
            assert_eq!(project.git_state(), after, "{agent}");
        });
    }
}

#[test]
fn a_change_of_format_stays_if_the_user_has_worked_in_the_repository_since() {
    for (number, user) in (0..3).flat_map(|number| [(number, COMMIT), (number, "git tag mine")]) {
        from_each_format(|project, format, other| {
            let agent = &conversions(format, other)[number];
            let changes = project.agent(agent);
            project.sh(user);
            assert_left_whole(project, &changes, &format!("{agent}; {user}"));
        });
    }
}

#[test]
fn a_repository_that_the_user_has_migrated_since_is_left_whole() {
    from_each_format(|project, _, other| {
        let changes = project.agent("git commit -qm 2 --allow-empty; git branch -qD old; git branch new");
        project.sh(&format!("git refs migrate --ref-format={other}"));
        assert_left_whole(project, &changes, other);
    });
}

#[test]
fn a_ref_that_the_user_made_before_the_change_of_format_counts_as_their_work() {
    for user in ["git branch mine", "git tag -am mine mine"] {
        from_each_format(|project, _, other| {
            let commit = project.agent("git commit -qm 2 --allow-empty");
            project.sh(user);
            let migration = project.agent(&format!("git refs migrate --ref-format={other}"));
            assert_left_whole(project, &[commit, migration].concat(), user);
        });
    }
}

#[test]
fn no_object_is_removed_with_a_change_of_format() {
    from_each_format(|project, _, other| {
        let changes = project.agent(&format!("{COMMIT}; git refs migrate --ref-format={other}"));
        let commit = project.sh("git rev-parse HEAD");
        assert_eq!(left(&project.undo(&changes)), []);
        assert_eq!(project.sh(&format!("git show {}:a", commit.trim())), "2\n");
    });
}

#[test]
fn a_change_of_format_stays_if_undoing_it_would_drop_a_pushed_commit() {
    from_each_format(|project, _, other| {
        project.sh("git init -q --bare ../remote; git remote add origin ../remote");
        let push = "git commit -qm 2 --allow-empty; git -c core.logAllRefUpdates=true push -q origin main";
        let changes = project.agent(&format!("git refs migrate --ref-format={other}; {push}"));
        assert_left_whole(project, &changes, other);
        let reason = Reason::PartStays("refs/heads/main".into(), Reason::Pushed.into());
        assert_eq!(left(&project.plan(&changes)), [(".git", reason)]);
    });
}

#[test]
fn a_change_of_format_stays_if_undoing_it_would_restore_a_pruned_branch() {
    for number in [0, 2] {
        from_each_format(|project, format, other| {
            project.sh("git branch -f old $(git commit-tree -m old 'HEAD^{tree}')");
            let deletion = project.agent("git branch -qD old");
            project.sh("git prune");
            let conversion = project.agent(&conversions(format, other)[number]);
            assert_left_whole(project, &[deletion, conversion].concat(), other);
        });
    }
}

#[test]
fn earlier_changes_are_undone_ref_by_ref_once_the_change_of_format_is_undone() {
    from_each_format(|project, _, other| {
        let (start, commit) = (project.sh("git rev-parse main"), project.agent(COMMIT));
        let migration = project.agent(&format!("git refs migrate --ref-format={other}"));
        let undo = project.undo(&migration);
        let mine = project.sh("git branch mine; git rev-parse mine");
        assert_eq!(left(&project.undo_all(&[commit, migration, undo.changes])), []);
        assert_eq!(project.sh("git fsck --no-dangling --no-progress; git rev-parse main mine"), start + &mine);
    });
}
