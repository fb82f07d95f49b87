//! Which changes an undo covers, and what it says of the others.

use cairn_protocol::{RevertScope, RevertSession, SessionDiffQuery};
use cairn_testkit::{ScriptedModel, Step};

use super::{MECHANISMS, Mechanism, rows};
use crate::bench::Bench;

#[tokio::test]
async fn ignored_files_come_back_but_stay_out_of_diffs_and_rebuildable_folders_get_one_line() {
    for &mechanism in MECHANISMS {
        let files = [(".gitignore", ".env\nnode_modules\n"), (".env", "key"), ("a", "0"), ("node_modules/m", "")];
        let bench = mechanism
            .bench(&files, [vec![Step::bash("rm -r .env .gitignore a node_modules; mkdir __pycache__")]])
            .await;
        let turn = bench.turn("Go").await;
        let diff = async |ignored| -> Vec<String> {
            let query = SessionDiffQuery { ignored, ..SessionDiffQuery::all() };
            bench.engine.diff(&bench.id, query).await.unwrap().into_iter().map(|file| file.file).collect()
        };
        assert_eq!(diff(None).await, [".gitignore", "a"]);
        assert_eq!(diff(Some(true)).await, [".env", ".gitignore", "a"]);

        let report = bench.undo(&turn).await;
        assert_eq!(rows(&report), mechanism.rows([".env Restored~", ".gitignore Restored~", "a Restored~"]));
        assert!(matches!(&report.warnings[..], [only] if only.contains("__pycache__, node_modules")), "{report:?}");
        assert_eq!((bench.files([".env"]), diff(None).await), (["key".into()], vec![]));
        assert!(!bench.engine.session(&bench.id).await.unwrap().revert.unwrap().diff.unwrap().contains("key"));
    }
}

#[tokio::test]
async fn the_report_names_refs_and_not_the_files_that_hold_them() {
    for &mechanism in MECHANISMS {
        let command = "git switch -qc try; echo 1 > a; git -c user.name=A -c user.email=a@example.test commit -qam Try";
        let model = ScriptedModel::start([Step::bash(command), Step::says("Done")]);
        let bench = Bench::with(model, |world| mechanism.world(world).file("a", "0").with_git()).await;
        let report = bench.undo(&bench.turn("Go").await).await;
        let expected = [".git/HEAD Restored~", ".git/index Restored~", ".git/refs/heads/try Removed~", "a Restored~"];
        assert_eq!((rows(&report), report.warnings), (mechanism.rows(expected).to_vec(), vec![]));
        assert_eq!(bench.world.git(&["status", "--short", "--branch"]), "## main\n");
    }
}

#[tokio::test]
async fn a_file_that_was_moved_in_from_outside_goes_back_or_with_snapshots_stays_unless_forced() {
    for &mechanism in MECHANISMS {
        let files = [(".gitignore", ".env"), (".env", "key"), ("../data", "rows"), ("aside", "0"), ("old", "0")];
        let commands = [
            "mv .env env.bak; mv ../data data; touch made",
            "mv data renamed",
            "printf 1 > aside; mv aside ..",
            "mv ../aside .",
            "mv old new; printf 1 >> new",
        ];
        let bench = mechanism.bench(&files, [commands.map(Step::bash).to_vec()]).await;
        // The files must be older than the commands by more than a tick of the file system's clock.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        let turn = bench.turn("Go").await;
        bench.undo(&turn).await;
        assert_eq!(bench.files([".env", "aside", "old"]), ["key", "0", "0"]);
        assert_eq!(bench.files(["env.bak", "made", "renamed", "new", "../aside"]), ["-"; 5]);
        if mechanism == Mechanism::Journal {
            assert_eq!(bench.files(["../data", "data"]), ["rows", "-"]);
        } else {
            assert_eq!(bench.files(["data"]), ["rows"]);
            assert_eq!(rows(&bench.undo_with(&turn, RevertScope::Both, true).await), ["data Removed?"]);
        }
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_write_without_a_copy_is_asked_about_even_when_all_is_allowed() {
    use cairn_protocol::{PermissionReply, Reply};

    for reply in [Reply::Reject, Reply::Once] {
        let steps = [Step::bash("fallocate -l 1100M big"), Step::bash("echo 1 > big"), Step::says("Done")];
        let mut bench = Bench::configured(serde_json::json!({ "permission": "allow" }), steps).await;
        bench.begin("Go").await;
        let asked = bench.asked().await;
        assert_eq!((&*asked.permission, &asked.patterns[..]), ("irreversible", &["big".to_owned()][..]));
        let size = || std::fs::metadata(bench.world.path("big")).unwrap().len();
        assert_eq!(size(), 1100 << 20);
        bench.engine.reply_to_permission(&asked.id, PermissionReply { reply, message: None }).unwrap();
        bench.idle().await;
        assert_eq!(std::fs::metadata(bench.world.path("big")).unwrap().len() == 2, reply == Reply::Once);
        assert_eq!(bench.model.request(2).mentions("no copy could be kept"), reply == Reply::Reject);
    }
}

#[tokio::test]
async fn a_stash_stays_if_the_user_keeps_the_file_whose_earlier_content_it_holds() {
    const GIT: &str = "git -c user.name=A -c user.email=a@example.test";
    let commit = Step::bash(&format!("git init -q; git add a; {GIT} commit -qm 1"));
    let bench =
        MECHANISMS[0].bench(&[("a", "old")], [vec![commit], vec![Step::bash(&format!("{GIT} stash -q"))]]).await;
    bench.turn("Commit").await;
    bench.world.write("a", "work");
    let request = RevertSession { keep: vec!["a".into()], ..RevertSession::to(bench.turn("Stash").await) };
    bench.engine.revert(&bench.id, request).await.unwrap();
    assert_eq!([bench.world.read("a"), bench.world.git(&["show", "stash:a"])], ["old", "work"]);
}
