use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use cairn_protocol::text::BYTES_REPLACED;
use cairn_tools::Status;
use serde_json::json;

use super::World;

#[tokio::test]
async fn the_exit_code_is_shown_only_when_it_is_not_zero() {
    let world = World::new();
    for (command, output, exit) in [
        ("cat a.txt", "text\n", 0),
        ("true", "(no output)", 0),
        ("printf out; printf err >&2; exit 3", "outerr\n[Exit code 3]", 3),
        ("kill -KILL $$", "[Killed by signal 9]", 137),
        (r"printf 'a\377b'", &format!("a\u{fffd}b\n[{BYTES_REPLACED}]"), 0),
    ] {
        let result = world.run(command).await;
        assert_eq!(
            (result.status, result.title.as_str(), result.output.as_str()),
            (Status::Completed, command, output)
        );
        assert_eq!(json!(result.metadata), json!({ "exit": exit, "truncated": false }));
    }
    assert_eq!(world.watcher.processes.lock().len(), 5);
}

#[tokio::test]
async fn bad_arguments_fail_with_their_cause() {
    let world = World::new();
    assert_eq!(world.run_with(json!({ "command": "ls", "workdir": "sub" })).await.output, "b.txt\n");
    for (args, cause) in [
        (json!({ "command": "ls", "workdir": "gone" }), "gone is not a folder"),
        (json!({ "command": " " }), "is empty"),
        (json!({ "command": "echo \0" }), "NUL"),
        (json!({ "command": "x".repeat(200_000) }), "the limit is 122880"),
    ] {
        let result = world.run_with(args).await;
        assert!(result.status == Status::Failed && result.output.contains(cause), "{result:?}");
    }
}

#[tokio::test]
async fn a_time_limit_ends_the_command_and_says_so() {
    let result = World::new().run_with(json!({ "command": "sleep 300", "timeout": 20 })).await;
    assert!(result.output.starts_with("[Ended at its time limit of 20 ms."), "{result:?}");
    assert_eq!((result.status, &result.metadata["exit"]), (Status::Completed, &json!(null)));
}

#[tokio::test]
async fn output_streams_in_whole_characters_and_survives_cancellation() {
    let world = World::new();
    let shown = async |text: &str| {
        while *world.watcher.output.lock() != text {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let user = async {
        shown("caf").await;
        fs::write(world.path("go"), "").unwrap();
        shown("café").await;
        world.context.cancel.cancel();
    };
    let command = world.run(r"printf 'caf\303'; until [ -e go ]; do sleep 0.02; done; printf '\251'; sleep 300");
    let (result, watched) = tokio::join!(command, tokio::time::timeout(Duration::from_secs(60), user));
    watched.unwrap();
    assert_eq!((result.status, result.output.as_str()), (Status::Cancelled, "café\n[Cancelled before it finished]"));
}

#[tokio::test]
async fn a_long_output_keeps_both_ends_and_is_saved_privately() {
    let world = World::new();
    for last in [2001, 100_000] {
        let result = world.run(&format!("seq {last}")).await;
        let lines: Vec<_> = result.output.lines().collect();
        assert_eq!((lines.len(), lines[499], lines[2000]), (2001, "500", last.to_string().as_str()));
        let path = result.metadata["outputPath"].as_str().unwrap();
        assert!(lines[500].starts_with("[Output cut here") && lines[500].contains(path));
        assert_eq!(fs::read_to_string(path).unwrap(), (1..=last).map(|n| format!("{n}\n")).collect::<String>());
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[tokio::test]
async fn a_cut_never_splits_a_character() {
    for padding in ["", "a", "ab", "abc"] {
        let command = format!("printf '{padding}'; yes 🙂 | head -n 200000 | tr -d '\\n'; printf '{padding}'");
        let output = World::new().run(&command).await.output;
        assert!(!output.contains('\u{fffd}') && (50_000..52_000).contains(&output.len()));
    }
}

#[tokio::test]
async fn a_flood_is_saved_only_up_to_the_cap_and_old_files_go() {
    let world = World::new();
    let old = world.context.saved_outputs.folder.join("tool_old");
    fs::create_dir(&world.context.saved_outputs.folder).unwrap();
    File::create(&old).unwrap().set_modified(SystemTime::now() - Duration::from_secs(8 * 24 * 3600)).unwrap();
    let result = world.run("yes 'a line of log' | head -c 300000000; echo; echo last").await;
    assert!(result.output.len() < 52_000 && result.output.ends_with("\nlast\n"));
    assert_eq!(fs::metadata(result.metadata["outputPath"].as_str().unwrap()).unwrap().len(), 64 << 20);
    assert!(!old.exists());
}

#[tokio::test]
async fn output_that_cannot_be_saved_is_still_returned() {
    let mut world = World::new();
    world.context.saved_outputs.folder = world.path("a.txt");
    let output = world.run("seq 100000").await.output;
    assert!(output.contains("It could not be saved") && output.ends_with("100000\n"));
}

#[tokio::test]
async fn the_model_gets_what_a_terminal_would_show_and_is_told_so() {
    let world = World::new();
    for (command, shown) in [
        (
            r"for i in $(seq 9000); do printf '\r\033[32mcopying %d\033[0m' $i; done; echo; echo done",
            "copying 9000\ndone\n",
        ),
        (r"printf '1%%\r2%%\r\033[K\nnext\n'", "2%\nnext\n"),
        (r"printf 'one\033[2K\033[1Gtwo\n'", "two\n"),
        (r"printf 'wait |\b/\b-\bok\n'", "wait ok\n"),
        (r"printf '\033]8;;http://a\033\\link\033]8;;\007\033(B\tend'", "link\tend\n"),
        (r"printf 'a\033[3'; sleep 0.2; printf '1mb\r'; sleep 0.2; printf '\n'", "ab\r\n"),
    ] {
        let output = world.run(command).await.output;
        assert_eq!(output.split_once("[Colour codes").map(|(text, _)| text), Some(shown), "{output:?}");
    }
    for (command, shown) in [
        (r"printf 'a\r\nb\r\n'", "a\r\nb\r\n"),
        (r"printf '\377\376a\000\r\000\n\000b\000'", "a\r\nb"),
        ("printf 'é%.0s' $(seq 20000)", &"é".repeat(20_000)),
    ] {
        assert_eq!(world.run(command).await.output, shown);
    }
}
