//! `read`, `grep` and `glob`.

use cairn_protocol::PermissionAction::Deny;
use serde_json::json;

use crate::world::{World, assert_fails};

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let world = World::new();
    for content in ["a\nb\n", "a\r\nb\r\n", "\u{feff}a\r\nb"] {
        world.write("f", content);
        let output = world.call("read", json!({ "filePath": "f" })).await.output;
        assert!(output.contains("<content>\n1: a\n2: b\n\n(End of file: 2 in all.)"), "{output}");
        let output = world.call("grep", json!({ "pattern": "^a$", "path": "f" })).await.output;
        assert!(output.ends_with("Line 1: a"), "{output}");
    }
}

#[tokio::test]
async fn a_long_file_comes_in_pages_and_a_long_line_is_cut() {
    let world = World::new();
    world.write("f", "x\n".repeat(2500));
    world.write("wide", "é".repeat(1 << 20) + "\nnext");
    for (args, shown) in [
        (json!({ "filePath": "f" }), "2000: x\n\n(Showing lines 1-2000 of 2500. Continue with offset=2001.)"),
        (json!({ "filePath": "f", "offset": 2500, "limit": 5 }), "<content>\n2500: x\n\n(End of file"),
        (json!({ "filePath": "wide" }), "é [line cut at 2000 characters]\n2: next"),
        (json!({ "filePath": "." }), "<entries>\n.env\na.txt\nf\nout/\nsub/\nwide\n"),
    ] {
        let output = world.call("read", args).await.output;
        assert!(output.contains(shown), "{shown}");
    }
    assert_fails(&world.call("read", json!({ "filePath": "f", "offset": 2501 })).await, "has 2500 lines");
}

#[tokio::test]
async fn the_lines_after_a_page_are_counted_with_or_without_a_last_newline() {
    let world = World::new();
    for (lines, end, total) in [(2, "", 2), (2, "x", 3), (3, "\n", 4), (50_000, "", 50_000), (50_000, "x", 50_001)] {
        world.write("f", "x\r\n".repeat(lines) + end);
        let output = world.call("read", json!({ "filePath": "f", "limit": 1 })).await.output;
        assert!(output.contains(&format!(" of {total}. Continue with offset=2.")), "{output}");
    }
}

#[tokio::test]
async fn what_is_not_text_is_attached_or_refused_at_once() {
    let world = World::new();
    world.write("picture", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    assert_eq!(world.call("read", json!({ "filePath": "picture" })).await.attachments.len(), 1);
    world.write("program", b"\x7fELF\0");
    assert!(std::process::Command::new("mkfifo").arg(world.path("pipe")).status().unwrap().success());
    for (file, cause) in
        [("program", "binary"), ("pipe", "named pipe"), ("/dev/zero", "a device"), ("sbu/b.txt", "sub/b")]
    {
        assert_fails(&world.call("read", json!({ "filePath": file })).await, cause);
    }
}

#[tokio::test]
async fn a_search_shows_nothing_that_may_not_be_read() {
    let mut world = World::new();
    world.set_rules(&[("read", "*.env", Deny)]);
    world.write(".env", "text secret\n");
    world.write("out/key", "text secret\n");
    std::os::unix::fs::symlink(".env", world.path("alias")).unwrap();
    for include in ["", ".env", "*"] {
        let output = world.call("grep", json!({ "pattern": "text", "include": include })).await.output;
        assert!(!output.contains("secret") && output.contains("Files left out"), "{output}");
        assert_eq!(output.contains("a.txt"), include != ".env", "{output}");
    }
    assert_eq!(world.obstacles("grep", json!({ "pattern": "x", "path": "alias" })).await, ["deny read"]);
    assert_eq!(world.obstacles("glob", json!({ "pattern": "../private/*" })).await, ["ask external_directory"]);
}

#[tokio::test]
async fn a_search_skips_ignored_files_and_says_when_it_stopped_early() {
    let world = World::new();
    world.write(".git/HEAD", "text");
    world.write(".gitignore", "sub\n");
    let found = world.call("glob", json!({ "pattern": "*.{txt,md}" })).await;
    assert_eq!(found.output.split("\n\n").next().unwrap(), world.path("a.txt").to_string_lossy());
    world.write("many", "hit\n".repeat(101));
    let found = world.call("grep", json!({ "pattern": "hit" })).await;
    assert!(found.output.contains("Continue with offset=100.") && found.metadata["truncated"] == true);
    assert_fails(&world.call("grep", json!({ "pattern": "(" })).await, "The search failed");
    assert_fails(&world.call("glob", json!({ "pattern": "[" })).await, "The search failed");
}

#[tokio::test]
async fn ignore_files_apply_in_their_order_unless_they_are_too_large_to_read() {
    let world = World::new();
    world.write(".git/info/exclude", "excluded.x\n");
    world.write(".gitignore", "*.log.x\nbuilt/\n");
    world.write(".ignore", "!built/\nown.x\n");
    world.write("deep/.gitignore", "!kept.log.x\n");
    world.write("large/.gitignore", "");
    std::fs::File::options().write(true).open(world.path("large/.gitignore")).unwrap().set_len(2 << 30).unwrap();
    let searched = ["built/a.x", "deep/kept.log.x", "large/a.x"];
    for name in
        searched.iter().chain(&["excluded.x", "own.x", "a.log.x", "deep/a.log.x", "large/a.log.x", "z/kept.log.x"])
    {
        world.write(name, "");
    }
    let found = world.call("glob", json!({ "pattern": "*.x" })).await.output;
    let mut found: Vec<_> = found.lines().take_while(|line| !line.is_empty()).map(std::path::PathBuf::from).collect();
    found.sort();
    assert_eq!(found, searched.map(|name| world.path(name)));
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes_of).collect()
}

#[tokio::test]
async fn text_that_is_not_utf_8_is_decoded_by_its_mark_or_said_to_be_garbled() {
    let world = World::new();
    let read = async |args| world.call("read", args).await.output;
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        world.write("f", utf16("Größe\r\n日本\r\n", bytes_of));
        let output = read(json!({ "filePath": "f" })).await;
        assert!(
            output.contains("1: Größe\n2: 日本\n\n(End of file: 2 in all. The file is encoded as UTF-16"),
            "{output}"
        );
    }
    world.write("f", b"plain\nGr\xf6\xdfe");
    assert!(
        read(json!({ "filePath": "f" }))
            .await
            .contains("2: Gr\u{fffd}\u{fffd}e\n\n(End of file: 2 in all. This text is not valid UTF-8")
    );
    assert!(!read(json!({ "filePath": "f", "limit": 1 })).await.contains("UTF-8"));
    assert!(world.call("grep", json!({ "pattern": "Gr" })).await.output.contains("not valid UTF-8"));

    // Neither a stored U+FFFD nor a character that is split at the end of a long line is a sign of another encoding.
    world.write("f", format!("\u{fffd}\na{}", "😀".repeat(3000)));
    assert!(!read(json!({ "filePath": "f" })).await.contains("UTF-8"));
}

/// The lines of grep's output for the file `f`, without its notes.
async fn grep_lines(world: &World, mut args: serde_json::Value) -> Vec<String> {
    args["path"] = "f".into();
    let output = world.call("grep", args).await.output;
    output.lines().filter_map(|line| line.strip_prefix("  Line ")).map(str::to_owned).collect()
}

#[tokio::test]
async fn grep_ignores_case_and_gives_context_under_the_names_that_models_know() {
    let world = World::new();
    world.write("f", "a\nb\nHit\nc\nhit\nd\ne\nf\nhit\n");
    assert_eq!(grep_lines(&world, json!({ "pattern": "HIT" })).await, [""; 0]);
    for name in ["ignoreCase", "-i", "case_insensitive"] {
        assert_eq!(grep_lines(&world, json!({ "pattern": "HIT", name: true })).await, ["3: Hit", "5: hit", "9: hit"]);
    }
    let around = grep_lines(&world, json!({ "pattern": "(?i)hit", "-C": 1 })).await;
    assert_eq!(around, ["2- b", "3: Hit", "4- c", "5: hit", "6- d", "8- f", "9: hit"]);
    let page = grep_lines(&world, json!({ "pattern": "(?i)hit", "context": 2, "offset": 1, "limit": 1 })).await;
    assert_eq!(page, ["3- Hit", "4- c", "5: hit", "6- d", "7- e"]);
}

#[tokio::test]
async fn greps_pages_together_hold_each_result_once() {
    let world = World::new();
    world.write("f", "hit\n".repeat(250));
    let mut all = Vec::new();
    for offset in [0, 100, 200] {
        all.extend(grep_lines(&world, json!({ "pattern": "hit", "offset": offset })).await);
    }
    assert_eq!(all, (1..=250).map(|line| format!("{line}: hit")).collect::<Vec<_>>());
    let beyond = world.call("grep", json!({ "pattern": "hit", "offset": u64::MAX })).await.output;
    assert!(beyond.contains("there are not that many"), "{beyond}");

    world.write("g", "hit\nhit\n");
    world.write("h", "hit\n");
    let files =
        world.call("grep", json!({ "pattern": "hit", "filesOnly": true, "offset": 1, "limit": 1 })).await.output;
    let expected =
        format!("Showing files 2-2, and there are more. Continue with offset=2.\n{}", world.path("g").display());
    assert_eq!(files.split("\n\n").next().unwrap(), expected);
}

#[tokio::test]
async fn a_search_names_the_links_that_it_did_not_follow() {
    let world = World::new();
    let link = |target: &str, name: &str| std::os::unix::fs::symlink(target, world.path(name)).unwrap();
    link("../a.txt", "sub/linked.txt");
    link("sub", "inside");
    link("nowhere", "dangling");
    let (out, file, inside) = (world.path("out"), world.path("sub/linked.txt"), world.path("inside"));
    for (tool, args, named) in [
        ("grep", json!({ "pattern": "x" }), vec![&out]),
        ("grep", json!({ "pattern": "x", "path": "sub" }), vec![&file]),
        ("grep", json!({ "pattern": "x", "include": "inside/*" }), vec![&inside, &out]),
        ("glob", json!({ "pattern": "key" }), vec![&out]),
    ] {
        let names: Vec<_> = named.iter().map(|path| path.display().to_string()).collect();
        let output = world.call(tool, args).await.output;
        assert!(output.contains(&format!("not followed: {}.", names.join(", "))), "{output}");
    }
    assert!(!world.call("glob", json!({ "pattern": "sub/*" })).await.output.contains("not followed"));
}

#[tokio::test]
async fn brackets_in_a_glob_match_a_name_and_a_set_and_a_regex_says_how_it_read_them() {
    let world = World::new();
    for folder in ["[slug]", "[user-id]", "[[...rest]]"] {
        world.write(&format!("app/{folder}/page.tsx"), "export {};\n");
        let pattern = format!("app/{folder}/*.tsx");
        assert_eq!(world.call("glob", json!({ "pattern": pattern })).await.metadata["count"], 1, "{folder}");
        assert_eq!(world.call("grep", json!({ "pattern": "export", "include": pattern })).await.metadata["matches"], 1);
    }
    assert_eq!(world.call("glob", json!({ "pattern": "[ab].txt" })).await.metadata["count"], 2);
    let mixed = world.call("glob", json!({ "pattern": "app/[slug]/*.[jt]sx" })).await.output;
    assert!(mixed.contains(r"escape them: \[slug\]"), "{mixed}");
    for (pattern, is_noted) in [("app/[slug]", true), (r"app/\[slug]", false), ("[a-z]+", false), ("[Tt]ext", false)] {
        let output = world.call("grep", json!({ "pattern": pattern })).await.output;
        assert_eq!(output.contains("escape them"), is_noted, "{pattern}");
    }
}

#[tokio::test]
async fn a_name_is_found_however_its_accents_are_stored_and_its_rules_still_apply() {
    for (stored, typed) in [("cre\u{300}me", "cr\u{e8}me"), ("cr\u{e8}me", "cre\u{300}me")] {
        let mut world = World::new();
        world.write(&format!("{stored}/{stored}.md"), "old\n");
        let file = format!("{typed}/{typed}.md");
        assert!(world.call("read", json!({ "filePath": file })).await.output.contains("1: old"));
        assert_eq!(world.call("glob", json!({ "pattern": format!("**/{typed}.*") })).await.metadata["count"], 1);
        world.call("write", json!({ "filePath": file, "content": "new\n" })).await;
        world.call("write", json!({ "filePath": format!("{typed}/more"), "content": "more\n" })).await;
        assert_eq!(
            [world.read(&format!("{stored}/{stored}.md")), world.read(&format!("{stored}/more"))],
            ["new\n", "more\n"]
        );
        assert_eq!(world.path(stored).read_dir().unwrap().count(), 2);

        world.set_rules(&[("read", &file, Deny)]);
        assert_eq!(world.obstacles("read", json!({ "filePath": file })).await, ["deny read"]);
    }
}
