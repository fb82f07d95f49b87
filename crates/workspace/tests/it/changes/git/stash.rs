//! Undo and redo of the stash.

use cairn_workspace::changes::{Conflicts, Reason};

use super::{Project, REPOSITORY, each_ref_format, left, names};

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
fn the_report_has_the_commit_that_the_stash_was_at() {
    each_ref_format(REPOSITORY, |project| {
        let (changes, stash) = (project.agent("git stash -q"), project.sh("git rev-parse stash"));
        assert_eq!(project.undo(&changes).ref_ids[std::path::Path::new(".git/refs/stash")], stash.trim());
    });
}

#[test]
fn a_stash_or_branch_stays_if_it_holds_work_that_a_file_cannot_get_back() {
    let cases = [
        (
            "git stash -q; echo agent > a; git stash -q",
            ".git/refs/stash",
            "git show stash:b; git stash list | wc -l",
            "3",
        ),
        ("git switch -qc wip; git commit -qam wip; git switch -q main", ".git/refs/heads/wip", "git show wip:b", ""),
    ];
    for (agent, holder, read, count) in cases {
        each_ref_format(REPOSITORY, |project| {
            let (before, changes) = (project.git_state(), project.agent(agent));
            project.sh("echo other > b");
            let undo = project.undo(&changes);
            assert_eq!(left(&undo), [(holder, Reason::HoldsEarlierContent("b".into())), ("b", Reason::Conflict)]);
            assert_eq!(project.sh(read).replace(char::is_whitespace, ""), format!("unstaged{count}"));
            project.apply(project.try_plan(&[changes, undo.changes], Conflicts::Overwrite).unwrap());
            assert_eq!(project.git_state(), before, "{agent}");
        });
    }
}

#[test]
fn a_commit_that_holds_only_the_agents_edit_of_a_left_file_is_undone() {
    each_ref_format(REPOSITORY, |project| {
        let (main, changes) = (project.sh("git rev-parse main"), project.agent("echo agent > a; git commit -qm 3 a"));
        project.sh("echo mine > a");
        assert_eq!(left(&project.undo(&changes)), [("a", Reason::Conflict)]);
        assert_eq!(project.sh("git rev-parse main"), main);
    });
}

#[test]
fn a_commit_is_undone_under_a_filter_if_the_left_files_earlier_content_was_committed() {
    let filter = "git config filter.strip.clean 'grep -v secret'; echo 'a filter=strip' > .git/info/attributes";
    each_ref_format(&format!("{REPOSITORY}; {filter}"), |project| {
        let (main, changes) = (project.sh("git rev-parse main"), project.agent("echo agent > a; git commit -qm 3 a"));
        project.sh("echo mine > a");
        assert_eq!(left(&project.undo(&changes)), [("a", Reason::Conflict)]);
        assert_eq!(project.sh("git rev-parse main"), main);
    });
}

#[test]
fn a_stash_stays_if_it_holds_such_work_in_the_form_that_a_filter_gave_it() {
    let lfs = r#"cat > ../clean <<'END'
text=$(cat); echo version https://git-lfs.github.com/spec/v1
echo oid sha256:$(echo "$text" | (sha256sum || shasum -a 256) | cut -c-64); echo size $(echo "$text" | wc -c)
END
        git config filter.lfs.clean 'sh ../clean'; echo 'b filter=lfs' > .git/info/attributes"#;
    let other =
        "git config filter.upper.clean 'touch ../ran; tr a-z A-Z'; echo 'b filter=upper' > .git/info/attributes";
    for filter in [lfs, other] {
        each_ref_format(&format!("{REPOSITORY}; {filter}"), |project| {
            let changes = project.agent("git stash -q");
            project.sh("echo other > b; rm -f ../ran");
            let expected = [(".git/refs/stash", Reason::HoldsEarlierContent("b".into())), ("b", Reason::Conflict)];
            assert_eq!(left(&project.plan(&changes)), expected, "{filter}");
            project.sh("[ ! -e ../ran ]");
        });
    }
    // This stash has only the agent's own version of the file.
    each_ref_format(&format!("{REPOSITORY}; {lfs}"), |project| {
        let changes = project.agent("echo agent > b; git stash -q");
        project.sh("echo other > b");
        assert_eq!(left(&project.plan(&changes)), [("b", Reason::Conflict)]);
    });
}
