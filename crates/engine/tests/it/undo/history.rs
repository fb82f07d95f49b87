//! Moving back and forth over turns.

use cairn_engine::ErrorKind;
use cairn_protocol::{PartBody, RevertScope, RevertSession, SessionDiffQuery, UnrevertSession};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::json;

use super::{MECHANISMS, bench, edit, rows};
use crate::bench::{Bench, assistant, prompt, statuses, texts};

#[tokio::test]
async fn an_undo_moves_either_way_and_a_prompt_makes_it_final() {
    for &mechanism in MECHANISMS {
        let turns = [
            vec![edit("a", "0", "1")],
            vec![Step::bash("printf 2 > a; printf 2 > b")],
            vec![edit("a", "2", "3")],
            vec![],
        ];
        let bench = mechanism.bench(&[("a", "0")], turns).await;
        let turns = [bench.turn("One").await, bench.turn("Two").await, bench.turn("Three").await];
        bench.undo(&turns[2]).await;
        assert_eq!(bench.files(["a", "b"]), ["2", "2"]);
        assert_eq!(rows(&bench.undo(&turns[0]).await), mechanism.rows(["a Restored~", "b Removed~"]));
        assert_eq!(bench.files(["a", "b"]), ["0", "-"]);
        bench.undo(&turns[1]).await;
        assert_eq!(bench.files(["a", "b"]), ["1", "-"]);
        bench.redo().await;
        assert_eq!(bench.files(["a", "b"]), ["3", "2"]);

        bench.undo(&turns[1]).await;
        bench.turn("Four").await;
        assert_eq!(texts(&bench.history().await), ["One", "", "Done", "Four", "Done"]);
        assert_eq!(bench.redo().await.files, []);
        assert_eq!(rows(&bench.undo(&turns[0]).await), mechanism.rows(["a Restored~"]));
        assert_eq!(bench.files(["a", "b"]), ["0", "-"]);
    }
}

#[tokio::test]
async fn conversation_and_files_can_go_back_alone() {
    let todos =
        Step::calls("todowrite", json!({ "todos": [{ "content": "A", "status": "pending", "priority": "low" }] }));
    let bench = bench(&[("a", "0")], [vec![todos, edit("a", "0", "1")], vec![]]).await;
    let turn = bench.turn("One").await;
    let seen = async || {
        let hidden = bench.engine.session(&bench.id).await.unwrap().revert.is_some();
        (bench.world.read("a"), hidden, bench.engine.todos(&bench.id).await.unwrap().len())
    };
    bench.undo_with(&turn, RevertScope::Conversation, false).await;
    assert_eq!(seen().await, ("1".into(), true, 0));
    bench.redo().await;
    assert_eq!(seen().await, ("1".into(), false, 1));
    bench.undo_with(&turn, RevertScope::Files, false).await;
    assert_eq!(seen().await, ("0".into(), false, 1));
    bench.turn("Two").await;
    assert_eq!(texts(&bench.history().await), ["One", "", "", "Done", "Two", "Done"]);
}

#[tokio::test]
async fn an_undo_to_a_part_keeps_the_calls_before_it() {
    for &mechanism in MECHANISMS {
        let step = Step::bash("printf 1 > a").call("bash", json!({ "command": "printf 1 > b" }));
        let bench = mechanism.bench(&[], [vec![step], vec![]]).await;
        bench.turn("One").await;
        let message = bench.history().await.remove(1);
        let part = message.parts.iter().rfind(|part| matches!(part.body, PartBody::Tool(_))).unwrap();
        let request = RevertSession { part_id: Some(part.id.clone()), ..RevertSession::to(part.message_id.clone()) };
        bench.engine.revert(&bench.id, request).await.unwrap();
        assert_eq!(bench.files(["a", "b"]), ["1", "-"]);
        bench.turn("Two").await;
        let history = bench.history().await;
        assert_eq!(texts(&history), ["One", "", "Two", "Done"]);
        assert_eq!(statuses(&history), ["completed"]);
    }
}

#[tokio::test]
async fn an_undo_to_the_start_of_a_step_keeps_the_steps_before_it() {
    let bench = bench(&[("a", "0")], [vec![edit("a", "0", "1"), edit("a", "1", "2")], vec![]]).await;
    bench.turn("One").await;
    let start = bench.history().await.remove(2).parts.remove(0);
    let request = RevertSession { part_id: Some(start.id), ..RevertSession::to(start.message_id) };
    bench.engine.revert(&bench.id, request).await.unwrap();
    assert_eq!(bench.files(["a"]), ["1"]);
    bench.turn("Two").await;
    let history = bench.history().await;
    assert_eq!(texts(&history), ["One", "", "Two", "Done"]);
    assert_eq!(statuses(&history), ["completed"]);
}

#[tokio::test]
async fn diffs_and_counts_cover_a_turn_the_session_or_its_start() {
    for &mechanism in MECHANISMS {
        let bench = mechanism
            .bench(&[("a", "0\n")], [vec![edit("a", "0", "1")], vec![Step::bash("echo 2 > a; seq 3 > b")]])
            .await;
        let first = bench.turn("One").await;
        let to = bench.store().last_seq(&bench.id).unwrap();
        let second = bench.turn("Two").await;
        let patches = async |query| -> Vec<String> {
            let files = bench.engine.diff(&bench.id, query).await.unwrap();
            files.iter().map(|file| file.patch.lines().skip(3).collect()).collect()
        };
        assert_eq!(patches(SessionDiffQuery::turn(first)).await, ["-0+1"]);
        assert_eq!(patches(SessionDiffQuery::turn(second.clone())).await, ["-1+2", "+1+2+3"]);
        assert_eq!(patches(SessionDiffQuery::all()).await, ["-0+2", "+1+2+3"]);
        assert_eq!(patches(SessionDiffQuery { to, ..Default::default() }).await, ["-0+1"]);
        let from = to.map(|to| to + 1);
        assert_eq!(patches(SessionDiffQuery { from, ..Default::default() }).await, ["-1+2", "+1+2+3"]);
        assert!(patches(SessionDiffQuery::default()).await.is_empty());

        let counts = json!([{ "file": "a", "patch": "", "additions": 1, "deletions": 1, "status": "modified" }]);
        assert_eq!(json!(bench.history().await[0].info)["summary"]["diffs"], counts);
        let totals = async || json!(bench.engine.session(&bench.id).await.unwrap().summary);
        assert_eq!(totals().await, json!({ "additions": 4, "deletions": 1, "files": 2 }));
        bench.undo(&second).await;
        assert_eq!(totals().await, json!({ "additions": 1, "deletions": 1, "files": 1 }));
    }
}

#[tokio::test]
async fn the_counts_of_a_session_with_many_files_follow_later_changes_to_them() {
    let turns =
        ["for n in $(seq 20); do seq 3 > f$n; done", "seq 5 > f1; rm f2"].map(|command| vec![Step::bash(command)]);
    let bench = MECHANISMS[0].bench(&[], turns).await;
    let totals = async || json!(bench.engine.session(&bench.id).await.unwrap().summary);
    bench.turn("One").await;
    let second = bench.turn("Two").await;
    assert_eq!(totals().await, json!({ "additions": 59, "deletions": 0, "files": 19 }));
    bench.undo(&second).await;
    assert_eq!(totals().await, json!({ "additions": 60, "deletions": 0, "files": 20 }));
}

#[tokio::test]
async fn the_counts_after_each_turn_are_those_of_the_sessions_whole_diff() {
    let commands =
        ["echo 2 > a; echo 2 > b", "echo 1 > a", "echo 4 >> a", "rm b; seq 3 > c", "echo 5 >> b", "seq 2 >> a"];
    let bench = MECHANISMS[0].bench(&[("a", "1\n")], commands.map(|command| vec![Step::bash(command)])).await;
    for number in 0..commands.len() {
        let turn = bench.turn("Go").await;
        let files = bench.engine.diff(&bench.id, SessionDiffQuery::all()).await.unwrap();
        let (additions, deletions) = files.iter().fold((0, 0), |sum, it| (sum.0 + it.additions, sum.1 + it.deletions));
        let expected = json!({ "additions": additions, "deletions": deletions, "files": files.len() });
        assert_eq!(json!(bench.engine.session(&bench.id).await.unwrap().summary), expected, "turn {number}");
        match number {
            1 => bench.world.write("a", "the\nuser's\n"),
            3 => drop(bench.undo(&turn).await),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_running_turn_refuses_an_undo_and_an_aborted_command_is_undone() {
    for &mechanism in MECHANISMS {
        let mut bench = mechanism.scripted([Step::bash("printf 1 > a; echo ready; sleep 300")]).await;
        bench.begin("Go").await;
        bench.printed("ready").await;
        let turn = bench.history().await[0].info.id().clone();
        let refusal = bench.engine.revert(&bench.id, RevertSession::to(turn.clone())).await.unwrap_err();
        assert_eq!(*refusal.kind(), ErrorKind::Busy(bench.id.clone()));
        bench.engine.abort(&bench.id).await.unwrap();
        bench.idle().await;
        assert_eq!(rows(&bench.undo(&turn).await), mechanism.rows(["a Removed~"]));
    }
}

#[tokio::test]
async fn with_snapshots_off_the_report_says_that_files_stay() {
    let bench = Bench::configured(json!({ "snapshot": false }), [Step::bash("printf 1 > a"), Step::says("Done")]).await;
    let report = bench.undo(&bench.turn("Go").await).await;
    assert_eq!((report.files, bench.world.read("a")), (vec![], "1".into()));
    assert!(report.warnings[0].contains("`snapshot`"), "{:?}", report.warnings);
}

#[tokio::test]
async fn fork_and_undo_go_by_true_order_and_work_after_a_refusal() {
    let steps = [edit("a", "0", "1"), Step::says("Done"), edit("a", "1", "2"), Step::error(400, "Odd field")];
    let bench = Bench::with(ScriptedModel::start(steps), |world| world.file("a", "0")).await;
    let ask = |words, id| bench.send(prompt(words, json!({ "messageID": id })));
    ask("One", "msg_fff").await;
    let refused = ask("Two", "msg_000").await;
    assert!(assistant(&refused).error.as_ref().unwrap().message().contains("Odd field"));

    let second = assistant(&refused).parent_id.clone();
    let fork = bench.engine.fork(&bench.id, cairn_protocol::ForkSession::before(second.clone())).await.unwrap().session;
    assert_eq!(texts(&bench.engine.messages(&fork.id, None, None).await.unwrap().messages), ["One", "", "Done"]);
    bench.undo(&second).await;
    assert_eq!((bench.files(["a"]), bench.model.requests().len()), (["1".to_owned()], 4));
}

#[tokio::test]
async fn a_redo_of_one_turn_takes_nothing_back() {
    let turns = [vec![edit("a", "0", "1")], vec![edit("a", "1", "2")], vec![edit("a", "2", "3"), edit("b", "0", "3")]];
    let bench = bench(&[("a", "0"), ("b", "0")], turns).await;
    let turns = [bench.turn("One").await, bench.turn("Two").await, bench.turn("Three").await];
    let redo = async || {
        let done = bench.engine.unrevert(&bench.id, UnrevertSession { one_turn: true, dry_run: false }).await.unwrap();
        let hidden = done.session.revert.and_then(|revert| turns.iter().position(|turn| *turn == revert.message_id));
        (hidden, bench.files(["a", "b"]).concat())
    };
    bench.undo_with(&turns[1], RevertScope::Conversation, false).await;
    assert_eq!([redo().await, redo().await], [(Some(2), "33".into()), (None, "33".into())]);

    bench.undo_with(&turns[0], RevertScope::Files, false).await;
    assert_eq!(redo().await, (None, "10".into()));
    bench.redo().await;

    let keeping = RevertSession { keep: vec!["b".into(), "unknown".into()], ..RevertSession::to(turns[1].clone()) };
    assert_eq!(rows(&bench.engine.revert(&bench.id, keeping).await.unwrap().restored), ["a Restored", "b Left"]);
    assert_eq!([redo().await, redo().await], [(Some(2), "23".into()), (None, "33".into())]);
}
