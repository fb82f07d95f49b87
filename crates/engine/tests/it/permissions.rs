use cairn_engine::ErrorKind;
use cairn_protocol::{EventKind, PermissionReply, PermissionRequest, Reply};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::json;

use crate::bench::{Bench, calls, error, prompt, statuses, text};

async fn asking(steps: impl IntoIterator<Item = Step>) -> Bench {
    let bench =
        Bench::configured(json!({"permission": {"bash": "ask", "webfetch": "ask", "read": "ask"}}), steps).await;
    bench.begin("Go").await;
    bench
}

fn answer(bench: &Bench, request: &PermissionRequest, reply: Reply, message: Option<&str>) {
    bench.engine.reply_to_permission(&request.id, PermissionReply { reply, message: message.map(Into::into) }).unwrap();
}

fn read_both() -> Step {
    Step::calls("read", json!({"filePath": "opencode.json"}))
        .call("read", json!({"filePath": "opencode.json", "limit": 1}))
}

#[tokio::test]
async fn always_covers_later_calls_of_that_program_only() {
    let mut bench =
        asking([Step::bash("touch a"), Step::bash("touch b"), Step::bash("rm a"), Step::says("Done")]).await;
    let first = bench.asked().await;
    assert_eq!(bench.engine.permissions(&bench.instance), std::slice::from_ref(&first));
    answer(&bench, &first, Reply::Always, None);
    let second = bench.asked().await;
    assert_eq!(second.patterns, ["rm a"]);
    answer(&bench, &second, Reply::Once, None);
    bench.idle().await;
    assert_eq!(statuses(&bench.history().await), ["completed"; 3]);
    let late = bench.engine.reply_to_permission(&second.id, PermissionReply { reply: Reply::Once, message: None });
    assert!(matches!(late.unwrap_err().kind(), ErrorKind::NotPending(_)));
}

#[tokio::test]
async fn always_also_answers_the_requests_that_it_covers() {
    let mut bench = asking([read_both(), Step::says("Done")]).await;
    let (first, _) = (bench.asked().await, bench.asked().await);
    answer(&bench, &first, Reply::Always, None);
    bench.idle().await;
    assert_eq!(statuses(&bench.history().await), ["completed"; 2]);
}

#[tokio::test]
async fn a_refusal_ends_the_turn_and_withdraws_other_requests() {
    let mut bench = asking([read_both()]).await;
    let (first, second) = (bench.asked().await, bench.asked().await);
    answer(&bench, &first, Reply::Reject, None);
    bench
        .until(|it| {
            matches!(it, EventKind::PermissionReplied { request_id, .. } if request_id == second.id).then_some(())
        })
        .await;
    bench.idle().await;
    let history = bench.history().await;
    assert_eq!((statuses(&history), error(&history[1])), (vec!["error".to_owned(); 2], None));
    assert!(bench.engine.permissions(&bench.instance).is_empty());
    assert_eq!(bench.model.requests().len(), 1);
}

#[tokio::test]
async fn a_refusal_with_a_message_goes_to_the_model() {
    let mut bench = asking([Step::bash("touch a"), Step::says("Understood")]).await;
    let request = bench.asked().await;
    answer(&bench, &request, Reply::Reject, Some("Use b instead"));
    bench.idle().await;
    assert!(bench.model.request(1).results()[0].output.contains("Use b instead"));
    assert!(!bench.world.path("a").exists());
}

#[tokio::test]
async fn abort_withdraws_a_request() {
    let mut bench = asking([Step::bash("touch a")]).await;
    bench.asked().await;
    bench.engine.abort(&bench.id).await.unwrap();
    assert!(bench.engine.permissions(&bench.instance).is_empty());
    assert_eq!(statuses(&bench.history().await), ["error"]);
}

#[tokio::test]
async fn the_same_call_three_times_asks_even_if_it_fails() {
    let model = ScriptedModel::with(|_| Step::calls("read", json!({"filePath": "missing"})));
    let mut bench = Bench::with(model, |world| world).await;
    bench.begin("Go").await;
    let request = bench.asked().await;
    assert_eq!((request.permission.as_str(), bench.model.requests().len()), ("doom_loop", 3));
    answer(&bench, &request, Reply::Reject, None);
    bench.idle().await;
}

#[tokio::test]
async fn rules_and_switches_hide_tools_and_fail_calls() {
    let config = json!({"permission": {"edit": "deny", "bash": {"*": "allow", "rm *": "deny"}}});
    let step = Step::bash("rm opencode.json")
        .call("write", json!({"filePath": "a", "content": ""}))
        .call("glob", json!({"pattern": "*"}));
    let bench = Bench::configured(config, [step, Step::says("Done")]).await;
    assert_eq!(text(&bench.send(prompt("Go", json!({"tools": {"g*": false, "grep": true}}))).await), "Done");
    assert_eq!(statuses(&bench.history().await), ["error"; 3]);
    let request = bench.model.request(0);
    let offered = ["write", "glob", "grep"].map(|name| request.tools().contains(&name));
    assert_eq!(offered, [false, false, true]);
}

#[tokio::test]
async fn a_question_waits_for_its_answer_and_a_dismissal_ends_the_turn() {
    let ask = |text| {
        Step::calls(
            "question",
            json!({"questions": [{"question": text, "header": "H", "options": [{"label": "Teal"}]}]}),
        )
    };
    let mut bench = Bench::new([ask("Colour?"), ask("Sure?")]).await;
    bench.begin("Go").await;
    let asked = |event| if let EventKind::QuestionAsked(request) = event { Some(request) } else { None };
    let first = bench.until(asked).await;
    bench.engine.reply_to_question(&first.id, vec![vec!["Teal".into()]]).unwrap();
    let second = bench.until(asked).await;
    bench.engine.reject_question(&second.id).unwrap();
    bench.idle().await;
    assert!(bench.model.request(1).results()[0].output.contains("Teal"));
    assert_eq!(calls(&bench.history().await)[1]["metadata"]["rejected"], true);
}
