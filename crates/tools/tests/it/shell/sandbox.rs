//! These need a system that has a sandbox.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use cairn_protocol::PermissionAction::{Allow, Deny};
use cairn_tools::SandboxMode::{Off, ReadOnly, Workspace};
use cairn_tools::{Confinement, SandboxMode};
use cairn_workspace::sandbox::Sandbox;
use serde_json::json;

use super::World;

/// With a temporary folder of its own, so that the rest of the world lies outside the sandbox.
fn confined(mode: SandboxMode) -> World {
    Sandbox::check().unwrap();
    let mut world = World::new();
    let temporary = world.path("../tmp");
    fs::create_dir(&temporary).unwrap();
    world.context.environment = world.context.environment.clone().with_var("TMPDIR", temporary);
    world.context.confinement.mode = mode;
    world
}

/// The command is in a script, since a folder that it names would count as granted.
async fn succeeds(world: &World, command: &str) -> bool {
    world.write("../tmp/script", command);
    world.run("bash $TMPDIR/script").await.metadata["exit"] == 0
}

/// Whether a command's connection arrives.
async fn reaches(world: &World, listener: &TcpListener) -> bool {
    let command = format!("echo hello > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let has_connected = succeeds(world, &command).await;
    listener.set_nonblocking(!has_connected).unwrap();
    listener.accept().is_ok()
}

#[tokio::test]
async fn a_workspace_command_writes_only_where_it_may() {
    let mut world = confined(Workspace);
    world.write("../named/file", "");
    world.context.confinement.writable = vec![world.path("../named"), world.path("../absent")];
    let inside = "echo a > new && mv new sub/ && chmod +x sub/new && rm a.txt && touch $TMPDIR/t ../named/n >/dev/null";
    assert!(succeeds(&world, inside).await);
    for outside in [
        "echo x > ../private/new",
        "echo x >> out/key",
        ": > out/key",
        "rm out/key",
        "mv out/key .",
        "mkdir ~/new",
        "ln out/key mine && echo x > mine",
        "sh -c 'touch ~/new'",
    ] {
        assert!(!succeeds(&world, outside).await, "{outside}");
    }
    assert_eq!(world.read("out/key"), "text\n");
    assert!(!world.path("../private/new").exists() && !world.path("../new").exists());
    let named = json!({ "command": "touch ../private/asked" });
    assert_eq!(world.obstacles("bash", named.clone()).await, ["ask external_directory"]);
    assert_eq!(world.run_with(named).await.metadata["exit"], 0);
    // Cairn itself is as free as before.
    world.write("../private/new", "");
}

#[tokio::test]
async fn a_read_only_command_changes_nothing_but_has_room_to_work() {
    let world = confined(ReadOnly);
    let before = world.path("a.txt").metadata().unwrap();
    for command in ["echo x > a.txt", "touch new", "rm a.txt", "chmod 777 a.txt", "touch a.txt", "touch ~/new"] {
        assert!(!succeeds(&world, command).await, "{command}");
    }
    let after = world.path("a.txt").metadata().unwrap();
    assert_eq!(after.permissions().mode(), before.permissions().mode());
    assert_eq!(after.modified().unwrap(), before.modified().unwrap());

    let result = world.run("sort > $TMPDIR/sorted <<END\nb\na\nEND\ncat $TMPDIR/sorted <(cat out/key)").await;
    assert_eq!((result.output.as_str(), &result.metadata["sandbox"]), ("a\nb\ntext\n", &json!("read-only")));
    let left = fs::read_dir(world.path("../tmp")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.filter(|name| name != "script" && name != "sorted").count(), 0);
}

#[tokio::test]
async fn the_network_is_closed_unless_opened_and_the_own_port_always_is() {
    let [own, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    for (mode, network, expected) in [
        (Off, false, [true, true]),
        (Workspace, false, [false, false]),
        (ReadOnly, false, [false, false]),
        (Workspace, true, [false, true]),
        (ReadOnly, true, [false, true]),
    ] {
        let mut world = confined(mode);
        world.context.confinement.network = network;
        world.context.confinement.own_ports = vec![own.local_addr().unwrap().port()];
        assert_eq!([reaches(&world, &own).await, reaches(&world, &other).await], expected, "{mode:?} {network}");
    }
}

#[tokio::test]
async fn a_stopped_command_can_run_outside_if_the_user_agrees_each_time() {
    let mut world = confined(ReadOnly);
    assert!(world.run("echo x > new").await.output.contains("or else with `unsandboxed`"));
    assert!(!world.run("false").await.output.contains("sandbox"));

    let again = json!({ "command": "echo x > new", "unsandboxed": true });
    world.set_rules(&[("unsandboxed", "*", Allow)]);
    assert_eq!(world.obstacles("bash", again.clone()).await, ["ask unsandboxed"]);
    assert!(!world.run_with(again.clone()).await.metadata.contains_key("sandbox"));
    assert_eq!(world.read("new"), "x\n");
    assert!(!succeeds(&world, "rm new").await);

    world.set_rules(&[("unsandboxed", "*", Deny)]);
    assert_eq!(world.obstacles("bash", again.clone()).await, ["deny unsandboxed"]);
    world.context.confinement.mode = Off;
    assert!(world.obstacles("bash", again).await.is_empty());
}

#[tokio::test]
async fn a_guarded_agent_asks_unless_the_command_cannot_write() {
    for (mode, command, asks) in
        [(ReadOnly, "make", false), (Workspace, "make", true), (Off, "make", true), (Off, "git log", false)]
    {
        let mut world = confined(mode);
        world.context.confinement.guards = vec![Vec::new()];
        assert_eq!(world.obstacles("bash", json!({ "command": command })).await == ["ask bash"], asks, "{mode:?}");
    }
}

#[tokio::test]
async fn a_job_is_confined_too() {
    let world = confined(Workspace);
    world.write("job.sh", "touch out/new");
    let started = world.run_with(json!({ "command": "sh job.sh", "background": true })).await;
    let ended = world.call("job", json!({ "id": started.metadata["job"], "wait": 60_000 })).await;
    assert!(ended.metadata["exit"] == 1 && !world.path("out/new").exists());
}

#[test]
fn a_subagent_is_never_freer_than_its_parent() {
    let with = |mode, network, folders: &[&str]| {
        let writable = folders.iter().map(Into::into).collect();
        Confinement { mode, network, writable, ..Confinement::default() }
    };
    let parent = with(Workspace, false, &["/a"]);
    assert_eq!(with(Off, true, &["/b"]).within(parent.clone()), parent);
    assert_eq!(with(Workspace, true, &["/a", "/b"]).within(parent.clone()), parent);
    assert_eq!(parent.clone().within(with(Off, false, &[])), parent);
    assert_eq!(parent.within(with(ReadOnly, true, &[])), with(ReadOnly, false, &[]));
}
