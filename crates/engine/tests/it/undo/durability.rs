//! Undo across crashes and garbage collection.

use std::time::Duration;

use cairn_kernel::{Batch, Fact};
use cairn_protocol::{RestoredSession, RevertSession, UnrevertSession};
use cairn_store::GcOptions;
use cairn_testkit::Step;
use serde_json::json;

use super::{MECHANISMS, Mechanism, edit, rows};
use crate::bench::{Bench, patiently};
use crate::crash::{crashed, crashed_in};

#[tokio::test]
async fn an_undo_that_was_cut_off_is_finished_on_next_sight() {
    for &mechanism in MECHANISMS {
        let bench = mechanism.bench(&[("a", "0"), ("b", "0")], [vec![Step::bash("printf 1 | tee a b")]]).await;
        bench.undo(&bench.turn("Go").await).await;
        bench.redo().await;

        // The plan is logged once more, and only its first file is written.
        let store = bench.store();
        let plan =
            store.events(&bench.id, ..).unwrap().into_iter().find(|it| matches!(it.fact, Fact::Reverted(_))).unwrap();
        let mut batch = Batch::new(store.state(&bench.id).unwrap().unwrap(), plan.time);
        batch.push(None, plan.fact);
        store.append(batch.state(), batch.events()).unwrap();
        bench.world.write("a", "0");

        let bench = bench.restarted();
        assert!(bench.engine.session(&bench.id).await.unwrap().revert.is_some());
        assert_eq!(bench.files(["a", "b"]), ["0", "0"]);
        bench.redo().await;
        assert_eq!(bench.files(["a", "b"]), ["1", "1"]);
    }
}

/// Undoes or redoes one turn.
async fn step(bench: &Bench, is_undo: bool) -> RestoredSession {
    match is_undo {
        true => bench.engine.revert(&bench.id, RevertSession::default()).await.unwrap(),
        false => bench.engine.unrevert(&bench.id, UnrevertSession::ONE_TURN).await.unwrap(),
    }
}

/// Logs the plan of a step without applying it, as a crash just after logging it would.
async fn interrupt(bench: Bench, is_undo: bool) -> Bench {
    step(&bench, is_undo).await;
    let store = bench.store();
    let plan =
        store.events(&bench.id, ..).unwrap().into_iter().rfind(|it| matches!(it.fact, Fact::Reverted(_))).unwrap();
    step(&bench, !is_undo).await;
    let mut batch = Batch::new(store.state(&bench.id).unwrap().unwrap(), plan.time);
    batch.push(None, plan.fact);
    store.append(batch.state(), batch.events()).unwrap();
    bench.restarted()
}

#[tokio::test]
async fn a_retried_undo_or_redo_reports_the_interrupted_one_and_goes_no_further() {
    let turns = [vec![Step::bash("printf 1 > a")], vec![Step::bash("printf 2 > a; printf new > b")]];
    let bench = MECHANISMS[0].bench(&[("a", "0"), ("b", "old")], turns).await;
    bench.turn("One").await;
    bench.turn("Two").await;
    let says = |done: &RestoredSession, what| done.restored.warnings.iter().any(|it| it.starts_with(what));

    let bench = interrupt(bench, true).await;
    bench.world.write("b", "mine");
    let retry = step(&bench, true).await;
    assert!(retry.restored.resumed && says(&retry, "An undo that was cut off"), "{retry:?}");
    assert_eq!((rows(&retry.restored), retry.target.unwrap().turn), (vec!["a Restored".into(), "b Left".into()], 2));
    assert_eq!(bench.files(["a", "b"]), ["1", "mine"]);
    assert_eq!(step(&bench, true).await.target.unwrap().turn, 1);

    let bench = interrupt(bench, false).await;
    let retry = step(&bench, false).await;
    assert!(retry.restored.resumed && says(&retry, "A redo that was cut off"), "{retry:?}");
    assert_eq!(bench.files(["a"]), ["1"]);

    // A redo after an interrupted undo is no retry.
    let bench = interrupt(bench, true).await;
    let redo = step(&bench, false).await;
    assert!(!redo.restored.resumed && says(&redo, "An undo that was cut off"), "{redo:?}");
    assert_eq!(bench.files(["a"]), ["1"]);
}

#[tokio::test]
async fn a_retry_goes_no_further_whichever_process_finished_the_interrupted_undo() {
    let turns = ["printf 1 > a", "printf 2 > a; printf new > b", "printf 3 > a"].map(|it| vec![Step::bash(it)]);
    let bench = MECHANISMS[0].bench(&[("a", "0"), ("b", "old")], turns).await;
    bench.turn("One").await;
    bench.turn("Two").await;
    let bench = interrupt(bench, true).await;
    bench.world.write("b", "mine");
    bench.engine.session(&bench.id).await.unwrap();
    assert_eq!(bench.files(["a"]), ["1"]);

    let bench = bench.restarted();
    let dry_run = RevertSession { dry_run: true, ..RevertSession::default() };
    let preview = bench.engine.revert(&bench.id, dry_run).await.unwrap().restored;
    assert!(preview.resumed && preview.warnings[0].contains("The next undo only repeats this report"), "{preview:?}");
    let bench = bench.restarted();
    let retry = step(&bench, true).await.restored;
    assert_eq!((retry.resumed, rows(&retry)), (true, vec!["a Restored".into(), "b Left".into()]));
    assert_eq!(bench.files(["a"]), ["1"]);
    let bench = bench.restarted();
    assert_eq!(step(&bench, true).await.target.unwrap().turn, 1);

    // After a new prompt, an undo is no retry.
    step(&bench, false).await;
    let bench = interrupt(bench, true).await;
    bench.turn("Three").await;
    assert!(!step(&bench, true).await.restored.resumed);
    assert_eq!(bench.files(["a"]), ["0"]);
}

#[tokio::test]
async fn a_collection_keeps_what_undo_redo_and_the_next_command_need() {
    for &mechanism in MECHANISMS {
        let bench = mechanism
            .bench(
                &[("a", "old a"), ("b", "old b")],
                [vec![edit("a", "old", "new"), Step::bash("touch c")], vec![Step::bash("rm b")]],
            )
            .await;
        let collect = || bench.store().gc(&GcOptions { grace: Duration::ZERO, ..GcOptions::default() }).unwrap();
        let turn = bench.turn("One").await;
        collect();
        bench.turn("Two").await;
        collect();
        bench.undo(&turn).await;
        assert_eq!(bench.files(["a", "b", "c"]), ["old a", "old b", "-"]);
        collect();
        bench.redo().await;
        assert_eq!(bench.files(["a", "b", "c"]), ["new a", "-", ""]);
    }
}

#[tokio::test]
async fn a_file_whose_copy_is_gone_is_left_and_the_rest_is_undone() {
    for &mechanism in MECHANISMS {
        let bench = mechanism.bench(&[("a", "old")], [vec![edit("a", "old", "new"), Step::bash("touch b")]]).await;
        let turn = bench.turn("Go").await;
        tokio::time::sleep(Duration::from_millis(5)).await;
        bench
            .store()
            .gc(&GcOptions {
                snapshot_cap: 0,
                grace: Duration::ZERO,
                cache_age: Duration::ZERO,
                ..GcOptions::default()
            })
            .unwrap();
        let report = bench.engine.revert(&bench.id, RevertSession::to(turn)).await.unwrap().restored;
        let left = report.files.iter().find(|row| row.file == "a").and_then(|row| row.reason.as_deref());
        assert!(left.is_some_and(|reason| reason.contains("saved content has expired")), "{report:?}");
        assert_eq!(bench.files(["a", "b"]), ["new", "-"]);
    }
}

#[test]
fn an_ignored_file_that_a_tool_wrote_over_just_before_a_crash_can_be_had_back() {
    let slow = json!({"command": ["sh", "-c", "touch ../formatting; sleep 20"], "extensions": [".txt"]});
    let setup = Step::bash("echo secret.txt > .gitignore; printf mine > secret.txt");
    let steps = vec![setup, Step::says("Done"), edit("secret.txt", "mine", "agent")];
    let (bench, runtime) = crashed(json!({"formatter": {"slow": slow}}), steps, async |bench| {
        bench.idle().await;
        bench.begin("Edit").await;
        patiently(async {
            while !bench.world.path("../formatting").exists() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        })
        .await;
    });
    runtime.block_on(async {
        bench.engine.collect_garbage(GcOptions { grace: Duration::ZERO, ..GcOptions::default() }).await.unwrap();
        let turn = bench.history().await[3].info.id().clone();
        assert_eq!(rows(&bench.undo(&turn).await), ["secret.txt Restored"]);
        assert_eq!(bench.files(["secret.txt"]), ["mine"]);
    });
}

#[tokio::test]
async fn the_patch_that_an_undone_session_carries_leaves_out_large_files() {
    for &mechanism in MECHANISMS {
        let bench = mechanism.bench(&[], [vec![Step::bash("seq 40000 > large; echo 1 > small")]]).await;
        bench.undo(&bench.turn("Go").await).await;
        let patch = bench.engine.session(&bench.id).await.unwrap().revert.unwrap().diff;
        assert_eq!(patch.unwrap(), "--- /dev/null\n+++ b/small\n@@ -0,0 +1 @@\n+1\n");
    }
}

#[test]
fn the_changes_of_a_call_that_was_cut_off_are_undone_and_the_users_later_ones_are_not() {
    for &mechanism in MECHANISMS {
        let command = "echo new > a; rm b; touch cut; echo ready; sleep 300";
        let steps = vec![Step::bash("touch whole"), Step::bash(command), Step::bash("touch other"), Step::says("Done")];
        let prepare = |world| mechanism.world(world).file("a", "old").file("b", "old");
        let (bench, runtime) = crashed_in(prepare, steps, async |bench| bench.printed("ready").await);
        runtime.block_on(async {
            bench.world.write("notes", "user");
            bench.other_session("Go").await;
            let turn = bench.history().await[0].info.id().clone();
            let report = bench.undo(&turn).await;
            assert_eq!(bench.files(["a", "b", "cut", "whole", "notes", "other"]), ["old", "old", "-", "-", "user", ""]);
            assert_eq!(report.warnings.iter().any(|it| it.contains("stopped")), mechanism == Mechanism::Snapshots);
        });
    }
}
