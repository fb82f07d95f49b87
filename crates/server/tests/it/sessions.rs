use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::support::{Server, says};

#[tokio::test]
async fn a_turn_with_a_permission_runs_over_the_socket() {
    let model = ScriptedModel::start([Step::bash("echo made > made.txt"), Step::says("Done.")]);
    let server = Server::start(World::new(&model).config(json!({"permission": {"bash": "ask"}}))).await;
    let (mut events, session) = (server.events().await, server.session().await);

    assert_eq!(server.send("POST", &format!("{session}/prompt_async"), says("Make it")).await.0, 204);
    let asked = events.until("permission.asked").await;
    assert_eq!(server.get("/permission").await, json!([asked]));
    let (status, busy) = server.send("POST", &format!("{session}/shell"), json!({"command": "true"})).await;
    assert_eq!((status, &busy["_tag"]), (409, &json!("SessionBusyError")));

    let reply = format!("/permission/{}/reply", asked["id"].as_str().unwrap());
    server.post(&reply, json!({"reply": "once"})).await;
    events.until("session.idle").await;
    assert_eq!(server.world.read("made.txt"), "made\n");
    let (status, gone) = server.send("POST", &reply, json!({"reply": "once"})).await;
    assert_eq!((status, &gone["_tag"]), (404, &json!("PermissionNotFoundError")));
}

#[tokio::test]
async fn the_worker_answers_in_process_as_it_does_on_the_socket() {
    let model = ScriptedModel::start([Step::says("Hello.")]);
    let server = Server::start(World::new(&model)).await;
    let inside = server.worker.client();
    let session = inside.create_session(&Default::default()).await.unwrap();
    let answer = inside.prompt(&session.id, &serde_json::from_value(says("Hi")).unwrap()).await.unwrap();
    assert_eq!(server.client().message(&session.id, answer.info.id()).await.unwrap(), answer);
}

#[tokio::test]
async fn messages_come_in_pages_that_link_to_the_older_ones() {
    let model = ScriptedModel::start([]);
    let server = Server::start(World::new(&model)).await;
    let messages = format!("{}/message", server.session().await);
    for text in ["one", "two", "three"] {
        server.post(&messages, json!({"noReply": true, "parts": [{"type": "text", "text": text}]})).await;
    }
    let texts =
        |page: Value| -> Value { page.as_array().unwrap().iter().map(|it| it["parts"][0]["text"].clone()).collect() };

    let newest = server.request("GET", &format!("{messages}?limit=2")).send().await.unwrap();
    let link = newest.headers()["link"].to_str().unwrap().to_owned();
    assert_eq!(texts(newest.json().await.unwrap()), json!(["two", "three"]));
    assert_eq!(texts(server.get(&link[1..link.find('>').unwrap()]).await), json!(["one"]));
}

#[tokio::test]
async fn a_part_is_replaced_only_at_its_own_address() {
    let model = ScriptedModel::start([]);
    let server = Server::start(World::new(&model)).await;
    let messages = format!("{}/message", server.session().await);
    let stored = server.post(&messages, json!({"noReply": true, "parts": [{"type": "text", "text": "old"}]})).await;
    let mut part = stored["parts"][0].clone();
    let message = format!("{messages}/{}", part["messageID"].as_str().unwrap());
    let address = format!("{message}/part/{}", part["id"].as_str().unwrap());
    part["text"] = json!("new");

    assert_eq!(server.send("PATCH", &format!("{message}/part/prt_other"), part.clone()).await.0, 400);
    server.ok("PATCH", &address, part).await;
    assert_eq!(server.get(&message).await["parts"][0]["text"], "new");
    server.ok("DELETE", &address, Value::Null).await;
    assert_eq!(server.get(&message).await["parts"], json!([]));
    server.ok("DELETE", &message, Value::Null).await;
    assert_eq!(server.get(&messages).await, json!([]));
}

#[tokio::test]
async fn the_agent_carries_on_after_a_summary_only_with_auto() {
    let model = ScriptedModel::with(|request| Step::says(format!("Answer {}", request.index)));
    let server = Server::start(World::new(&model)).await;
    for (auto, last_words) in [(false, ScriptedModel::ASIDE), (true, "Answer 2")] {
        let session = server.session().await;
        let prompt = json!({"agent": "plan", "parts": [{"type": "text", "text": "Think"}]});
        server.post(&format!("{session}/message"), prompt).await;
        let request = json!({"providerID": "scripted", "modelID": "m", "auto": auto});
        assert_eq!(server.post(&format!("{session}/summarize"), request).await, true);

        let last = server.get(&format!("{session}/message?limit=1")).await[0].take();
        assert!(last["parts"].as_array().unwrap().iter().any(|part| part["text"] == last_words), "{last}");
        assert!(!auto || last["info"]["agent"] == "plan");
    }
    assert!(model.request(2).mentions(ScriptedModel::ASIDE));
}
