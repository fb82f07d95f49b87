//! Sessions that one process runs and others take part in.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use cairn_client::{Client, Events, Http, Update};
use cairn_protocol::{EventKind, JobInput, PermissionReply, Reply, SessionId, Submission};
use cairn_testkit::{Gate, ScriptedModel, Step, World};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Cairn, Running, eventually, scripted};

const HELD: &str = "touch begun; until [ -e go ]; do sleep 0.02; done";

/// A process that was started with `run --detach`. It is killed when this is dropped.
struct Detached {
    id: SessionId,
    pid: Pid,
}

impl Detached {
    fn start(world: &World, arguments: &[&str]) -> Self {
        let printed = world.cairn(&[&["run", "--detach", "--format", "json"], arguments].concat()).success().json();
        let pid = Pid::from_raw(printed["pid"].as_i64().unwrap() as i32).unwrap();
        Self { id: printed["sessionID"].as_str().unwrap().parse().unwrap(), pid }
    }

    fn socket(&self, world: &World) -> Option<PathBuf> {
        let is_its =
            |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(&format!("{}-", self.pid));
        sockets(world).read_dir().unwrap().map(|entry| entry.unwrap().path()).find(is_its)
    }

    fn wait_for_exit(self, world: &World) {
        eventually("the detached process to end", || self.socket(world).is_none());
        std::mem::forget(self);
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        kill_process(self.pid, Signal::KILL).ok();
    }
}

fn sockets(world: &World) -> PathBuf {
    cairn_workspace::Environment::new(world.variables(), world.home(), world.project()).dirs().sockets()
}

fn status(world: &World) -> Value {
    world.cairn(&["ps", "--format", "json"]).success().json()[0]["status"].clone()
}

async fn serve(world: &World) -> (Running, Client, Events) {
    let server = world.start(&["serve", "--port", "0"]);
    let client = Client::new(Http::new(&server.address()).unwrap());
    let events = client.events().await.unwrap();
    (server, client, events)
}

async fn until<T>(events: &mut Events, mut wanted: impl FnMut(EventKind) -> Option<T>) -> T {
    let find = async {
        loop {
            if let Update::Event(event) = events.recv().await
                && let Some(found) = wanted(event.kind)
            {
                return found;
            }
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), find).await.expect("the event did not come")
}

#[test]
fn a_detached_turn_is_listed_and_steered_and_its_process_ends_with_it() {
    let (model, world) = scripted([Step::bash(HELD), Step::says("As you say"), Step::says("Queued too")]);
    world.cairn(&["run", "--detach", "-m", "no/model", "Work"]).exits(1).says("no");
    let detached = Detached::start(&world, &["Work"]);
    eventually("the command", || world.path("begun").exists());
    assert_eq!((status(&world), &world.sessions()[0]["status"]), (json!("working"), &json!("working")));

    let id = detached.id.as_str();
    assert_eq!(world.cairn(&["run", "-s", id, "--queue", "--detach", "Later"]).success().stdout, format!("{id}\n"));
    let steering = world.start(&["run", "--session", id, "--format", "answer", "Wrong name"]);
    eventually("the prompt", || world.cairn(&["export", id]).stdout.contains("Wrong name"));
    world.write("go", "");
    assert_eq!(steering.wait().success().stdout, "As you say\n");
    detached.wait_for_exit(&world);
    assert!(model.request(1).mentions("Wrong name") && !model.request(1).mentions("Later"));
    assert_eq!((model.request(2).prompt(), status(&world)), ("Later", json!("done")));
}

#[test]
fn a_session_whose_last_turn_failed_is_listed_as_failed() {
    let (_model, world) = scripted((0..4).map(|_| Step::says("No JSON")));
    let world = world.file("schema.json", r#"{"type": "object"}"#);
    let run = world.cairn(&["run", "--schema", "schema.json", "Work"]).exits(1).says("simplify the schema");
    assert!(!run.stderr.contains("retryCount"));
    assert_eq!(status(&world), "failed");
    world.cairn(&["run", "--continue", "Never mind"]).success();
    assert_eq!(status(&world), "done");
}

#[tokio::test]
async fn a_detached_turn_waits_for_a_password_and_is_listed_as_waiting() {
    let model = ScriptedModel::with(|request| {
        let words = request.results().iter().flat_map(|result| result.output.split_whitespace());
        match (request.results().len(), words.into_iter().find(|word| word.starts_with("job_"))) {
            (0, _) => {
                Step::calls("bash", json!({ "command": "read -sp Password: w; echo ${#w} letters", "tty": true }))
            }
            (1, id) => Step::calls("job", json!({ "id": id, "wait": 600_000 })),
            _ => Step::says("Done"),
        }
    });
    let world = World::new(&model);
    let detached = Detached::start(&world, &["--auto", "Work"]);
    model.arrival(1).await;
    let (_server, client, _events) = serve(&world).await;
    assert_eq!(status(&world), "waiting");
    let job = client.jobs().await.unwrap().remove(0);
    client.type_into_job(&job.id, &JobInput { text: "hunter2\n".into(), size: None }).await.unwrap();
    assert!(model.arrival(2).await.results()[1].output.contains("7 letters"));
    detached.wait_for_exit(&world);
}

#[test]
fn a_run_that_has_joined_a_turn_leaves_its_permissions_open_and_leaves_it_running() {
    let (_model, world) = scripted([Step::bash(HELD), Step::bash("rm begun")]);
    let world = world.config(json!({ "permission": { "bash": { "rm *": "ask" } } }));
    let detached = Detached::start(&world, &["Work"]);
    eventually("the command", || world.path("begun").exists());
    let joined = world.start(&["run", "--session", detached.id.as_str(), "Clean up"]);
    eventually("the prompt", || world.cairn(&["export", detached.id.as_str()]).stdout.contains("Clean up"));
    world.write("go", "");
    joined.wait_for("The turn waits for permission");
    joined.signal(Signal::INT);
    joined.wait().exits(130).says("The turn goes on");
    assert_eq!(status(&world), "waiting");
}

#[test]
fn a_run_that_joins_a_waiting_turn_says_so_and_keeps_to_its_time_limit() {
    let (_model, world) = scripted([Step::bash("touch made")]);
    let world = world.config(json!({ "permission": { "bash": "ask" } }));
    let detached = Detached::start(&world, &["Work"]);
    eventually("the request", || status(&world) == "waiting");
    for flag in ["--queue", "--auto"] {
        let joined = world.cairn(&["run", "--session", detached.id.as_str(), "--max-time", "0.3", flag, "Never mind"]);
        joined.exits(4).says("The turn waits for permission").says("it was withdrawn");
    }
    assert!(!world.cairn(&["export", detached.id.as_str()]).stdout.contains("Never mind"));
    assert_eq!((status(&world), world.path("made").exists()), (json!("waiting"), false));
}

#[tokio::test]
async fn another_process_sees_the_text_answers_the_permission_types_into_the_job_and_stops_the_turn() {
    let (first, second) = (Gate::new(), Gate::new());
    let ask = Step::calls("bash", json!({ "command": "read name; echo hello $name", "tty": true }))
        .text("Asking")
        .after(&first);
    let (_model, world) = scripted([ask, Step::says("Still going").after(&second).hang()]);
    let world = world.config(json!({ "permission": { "bash": "ask" } }));
    let detached = Detached::start(&world, &["Work"]);
    let (_server, client, mut events) = serve(&world).await;
    assert!(client.session_status().await.unwrap().contains_key(&detached.id));

    first.release();
    until(&mut events, |event| matches!(event, EventKind::PartDelta { .. }).then_some(())).await;
    let asked =
        until(&mut events, |event| if let EventKind::PermissionAsked(it) = event { Some(it) } else { None }).await;
    assert_eq!((client.permissions().await.unwrap(), status(&world)), (vec![asked.clone()], json!("waiting")));
    client.reply_permission(&asked.id, &PermissionReply { reply: Reply::Once, message: None }).await.unwrap();

    let job =
        until(&mut events, |event| if let EventKind::JobUpdated { info } = event { Some(info) } else { None }).await;
    assert_eq!(client.jobs().await.unwrap(), std::slice::from_ref(&job));
    client.type_into_job(&job.id, &JobInput { text: "you\n".into(), size: None }).await.unwrap();
    until(&mut events, |event| matches!(event, EventKind::JobUpdated { .. }).then_some(())).await;
    assert!(client.watch_job(&job.id, None).await.unwrap().text.starts_with("you\nhello you"));

    // Text that is still streaming is in no log, and only the owner has it.
    second.release();
    let mut streamed = String::new();
    let whole = |event| {
        streamed += if let EventKind::PartDelta { delta, .. } = &event { delta } else { "" };
        streamed.ends_with("Still going").then_some(())
    };
    until(&mut events, whole).await;
    let messages = client.messages(&detached.id, &Default::default()).await.unwrap().messages;
    assert!(json!(messages).to_string().contains("Still going"));
    client.share(&detached.id).await.unwrap();
    client.submit(&detached.id, &Submission { text: "Never sent".into(), ..Submission::default() }).await.unwrap();
    assert_eq!(client.stop(&detached.id).await.unwrap()[0].typed_text(), "Never sent");
    until(&mut events, |event| matches!(event, EventKind::SessionIdle { .. }).then_some(())).await;
    detached.wait_for_exit(&world);
}

#[tokio::test]
async fn when_the_owner_dies_the_others_say_so_and_resume() {
    let (model, world) = scripted([Step::says("Lost").after(&Gate::new()), Step::says("Resumed")]);
    let detached = Detached::start(&world, &["Work"]);
    model.arrival(0).await;
    let (_server, client, mut events) = serve(&world).await;
    let (id, socket) = (detached.id.clone(), detached.socket(&world).unwrap());

    kill_process(detached.pid, Signal::STOP).unwrap();
    assert!(client.session(&id).await.unwrap().busy_elsewhere);
    assert!(client.stop(&id).await.unwrap_err().to_string().contains("does not answer"));
    kill_process(detached.pid, Signal::CONT).unwrap();
    assert!(client.session_status().await.unwrap().contains_key(&id));

    drop(detached);
    until(&mut events, |event| matches!(event, EventKind::SessionUpdated(it) if it.info.interrupted).then_some(()))
        .await;
    until(&mut events, |event| matches!(event, EventKind::SessionIdle { .. }).then_some(())).await;
    let answer = client.resume(&id, &Default::default()).await.unwrap().unwrap();
    assert!(json!(answer).to_string().contains("Resumed"));
    eventually("the socket to be removed", || !socket.exists());
}

#[tokio::test]
async fn the_death_of_an_owner_is_noticed_even_if_it_has_never_connected() {
    let (model, world) = scripted([Step::says("Lost").after(&Gate::new())]);
    let detached = Detached::start(&world, &["Work"]);
    model.arrival(0).await;
    kill_process(detached.pid, Signal::STOP).unwrap();
    let (_server, client, mut events) = serve(&world).await;
    assert!(client.stop(&detached.id).await.unwrap_err().to_string().contains("does not answer"));

    drop(detached);
    until(&mut events, |event| matches!(event, EventKind::SessionUpdated(it) if it.info.interrupted).then_some(()))
        .await;
}

#[test]
fn the_socket_answers_no_sandboxed_command_and_nobody_without_the_key() {
    let probe = r#"until [ -s socket ]; do sleep 0.02; done
        node -e 'net.connect(fs.readFileSync("socket", "utf8"), () => process.exit(0)).on("error", (e) => console.log(e.code))'
        cat "$(dirname "$(cat socket)")/key""#;
    let (model, world) = scripted([Step::bash(probe), Step::says("Done").hang()]);
    let detached = Detached::start(&world, &["--auto", "Work"]);
    let socket = detached.socket(&world).unwrap();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&sockets(&world)), mode(&sockets(&world).join("key"))), (0o700, 0o600));

    let mut stream = UnixStream::connect(&socket).unwrap();
    stream.write_all(&[&[0; 32][..], b"r"].concat()).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);

    world.write("socket", socket.to_str().unwrap());
    let output = model.request(1).results()[0].output.clone();
    assert!(output.starts_with("EACCES\n") && output.contains("key: Permission denied"), "{output}");
}
