use cairn_protocol::{RestoreOutcome, RestoredFile};
use cairn_render::undo::{Direction, notice, rows};
use serde_json::json;

fn file(path: impl Into<String>, outcome: RestoreOutcome) -> RestoredFile {
    let reason = (outcome == RestoreOutcome::Left).then(|| "it conflicts".to_owned());
    RestoredFile { file: path.into(), outcome, inferred: false, reason, saved: None, was_at: None }
}

#[test]
fn forcing_is_warned_of_only_where_it_can_drop_commits() {
    let warning = |path| cairn_render::undo::force_warning(&[file(path, RestoreOutcome::Left)]);
    assert!(warning("lib/.git/HEAD").unwrap().starts_with("Forcing also resets HEAD in lib."));
    assert!(warning(".git/refs/heads/main").unwrap().starts_with("Forcing also resets branch main."));
    assert!(warning(".git/worktrees/x/HEAD").unwrap().starts_with("Forcing also resets HEAD of worktree x."));
    assert_eq!([warning(".git/index"), warning(".git/refs/stash"), warning("refs/heads/main")], [None, None, None]);
}

fn lines(files: &[RestoredFile]) -> Vec<String> {
    rows(files).iter().map(|row| format!("{} {}", row.verb(), row.text())).collect()
}

#[test]
fn parts_of_git_are_named_in_words() {
    for (path, name) in [
        (".git/refs/heads/main", "branch main"),
        (".git/refs/heads/fix/login", "branch fix/login"),
        (".git/refs/tags/v1", "tag v1"),
        (".git/HEAD", "HEAD"),
        (".git/index", "git's index"),
        (".git/refs/stash", "the stash"),
        (".git/rebase-merge", "the state of the rebase"),
        (".git/modules/vendor/lib/MERGE_HEAD", "the state of the merge of submodule vendor/lib"),
        (".git", "the git repository"),
        ("vendor/lib/.git/HEAD", "HEAD in vendor/lib"),
        ("/srv/app/.git", "the git repository in /srv/app"),
        (".git/worktrees/x/HEAD", "HEAD of worktree x"),
        ("/srv/app/.git/worktrees/x", "the git folder of worktree x in /srv/app"),
        (".git/modules/vendor/lib/refs/heads/fix/index", "branch fix/index of submodule vendor/lib"),
        (".git/modules/lib/modules/inner/index", "git's index of submodule inner of submodule lib"),
        (".git/modules/lib/config", ".git/modules/lib/config"),
        (".git/config", ".git/config"),
        (".gitignore", ".gitignore"),
        ("site.git/HEAD", "site.git/HEAD"),
        ("two\nlines\x1b", "two␊lines␛"),
    ] {
        assert_eq!(lines(&[file(path, RestoreOutcome::Restored)]), [format!("restored {name}")]);
    }
}

#[test]
fn a_large_folder_becomes_a_count_and_hides_neither_its_neighbours_nor_what_was_left() {
    let mut files: Vec<_> =
        (0..3000).map(|n| file(format!("src/gen/{}/{n}", n % 100), RestoreOutcome::Removed)).collect();
    files.extend([
        file("src/lib.rs", RestoreOutcome::Removed),
        file("src/gen/7/mine", RestoreOutcome::Left),
        file(".git/index", RestoreOutcome::Restored),
    ]);
    assert_eq!(
        lines(&files),
        [
            "restored git's index",
            "removed 3000 files in src/gen/",
            "left src/gen/7/mine (it conflicts)",
            "removed src/lib.rs"
        ]
    );
    let done = json!({"id": "ses_1", "slug": "", "projectID": "", "directory": "", "title": "", "version": "",
        "time": {"created": 0, "updated": 0}, "restored": {"files": files, "warnings": ["A warning"]},
        "target": {"messageID": "msg_1", "scope": "both", "turn": 2, "turns": 3}});
    assert_eq!(
        notice(Direction::Undo, &serde_json::from_value(done).unwrap()),
        "The session went back to before turn 2 of 3.\nRestored git's index\nRemoved 3001 files\n\
         left: src/gen/7/mine (it conflicts)\nA warning"
    );
}

#[test]
fn files_in_no_common_folder_are_capped_unless_they_were_left() {
    let many = |outcome| (0..1000).map(|n| file(n.to_string(), outcome)).collect::<Vec<_>>();
    let restored = lines(&many(RestoreOutcome::Restored));
    assert_eq!((restored.len(), &restored[50][..]), (51, "restored 950 more files"));
    assert_eq!(lines(&many(RestoreOutcome::Left)).len(), 1000);
    assert_eq!(lines(&[file("a/".repeat(100_000), RestoreOutcome::Removed)]).len(), 1);
}
