use cairn_protocol::JobStatus;
use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::support::{Server, says};

fn background(command: &str) -> Step {
    Step::calls("bash", json!({"command": command, "background": true}))
}

fn is_running(pid: u32) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    !matches!(state.stdout.trim_ascii().first(), None | Some(b'Z'))
}

#[tokio::test]
async fn a_job_outlives_its_turn_and_a_client_can_stop_it() {
    let model = ScriptedModel::start([background("sleep 300"), Step::says("Started.")]);
    let server = Server::start(World::new(&model)).await;
    let (mut events, session, client) = (server.events().await, server.session().await, server.client());
    server.post(&format!("{session}/message"), says("Go")).await;

    let started = events.until("cairn.job.updated").await["info"].take();
    assert_eq!(server.get("/job").await, json!([started]));
    let job = client.jobs().await.unwrap().remove(0);
    assert!(job.status == JobStatus::Running && is_running(job.pid) && session.ends_with(job.session_id.as_str()));

    client.stop_job(&job.id).await.unwrap();
    assert!(!is_running(job.pid));
    assert_eq!(events.until("cairn.job.updated").await["info"]["status"], "stopped");
    assert!(client.stop_job("job_0").await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn jobs_end_with_their_session_and_with_the_worker() {
    let model = ScriptedModel::with(|request| match request.results() {
        [] => background("sleep 300"),
        _ => Step::says("Started."),
    });
    let server = Server::start(World::new(&model)).await;
    let sessions = [server.session().await, server.session().await];
    for session in &sessions {
        server.post(&format!("{session}/message"), says("Go")).await;
    }
    let jobs = server.client().jobs().await.unwrap();
    let running = || jobs.iter().map(|job| is_running(job.pid)).collect::<Vec<_>>();
    server.ok("DELETE", &sessions[0], Value::Null).await;
    assert_eq!(running(), [false, true]);
    server.worker.shutdown().await;
    assert_eq!(running(), [false, false]);
}

#[tokio::test]
async fn waiting_for_a_running_job_is_no_loop_but_reading_an_ended_one_is() {
    let model = ScriptedModel::with(|request| {
        let Some(started) = request.results().first() else { return background("sleep 300") };
        let id = started.output.split(' ').find(|word| word.starts_with("job_")).unwrap();
        Step::calls("job", json!({"id": id, "wait": 1000, "stop": request.index > 3}))
    });
    let server = Server::start(World::new(&model)).await;
    let mut events = server.events().await;
    server.post(&format!("{}/prompt_async", server.session().await), says("Go")).await;
    let asked = events.until("permission.asked").await;
    assert_eq!((&asked["permission"], &asked["metadata"]["input"]["stop"]), (&json!("doom_loop"), &json!(true)));
    assert!(model.request(4).results()[3].output.ends_with("is running]"));
}
