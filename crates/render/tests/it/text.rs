use cairn_render::figures::{counted, duration, short};
use cairn_render::text::{exact, one_line, program_output, relative, visible};

#[test]
fn what_could_steer_a_terminal_is_spelled_out() {
    assert_eq!(visible("a\x1b[2Jb\rc\x07\x7f\u{9b}"), "a␛[2Jb␍c␇␡<U+009B>");
    assert_eq!(visible("rm \u{202e}txt.sh"), "rm <U+202E>txt.sh");
    assert_eq!(visible("one\r\n\ttwo 👩‍💻"), "one\n\ttwo 👩‍💻");
    assert_eq!(one_line(" a\n\tb\x1b "), "a b␛");
}

#[test]
fn text_to_approve_hides_nothing() {
    assert_eq!(exact("ls\r\nr\u{200b}m\u{e0041}"), "ls␍\nr<U+200B>m<U+E0041>");
}

#[test]
fn output_loses_its_colours_and_its_redrawn_lines() {
    let output = "\x1b[32mok\x1b[0m\tone\r\n10%\r50%\r100%\n\x1b]0;title\x07end";
    assert_eq!(program_output(output), "ok\tone\n100%\nend");
}

#[test]
fn an_unfinished_sequence_swallows_no_later_line() {
    assert_eq!(program_output("a\x1b]52;c;\nsecond"), "a\nsecond");
}

#[test]
fn only_a_path_inside_the_directory_is_shortened() {
    assert_eq!(relative("/app/src/a.rs", "/app"), "src/a.rs");
    assert_eq!(relative("/apple/a.rs", "/app"), "/apple/a.rs");
    assert_eq!(relative("/app", "/app"), ".");
    assert_eq!(relative("/etc/hosts", ""), "/etc/hosts");
}

#[test]
fn figures_are_short() {
    assert_eq!([340, 4250, 185_000, 7_800_000].map(duration), ["340ms", "4.2s", "3m 05s", "2h 10m"]);
    assert_eq!([950, 8908, 200_000, 1_250_000].map(short), ["950", "8.9K", "200K", "1.2M"]);
    assert_eq!([counted(1, "file"), counted(2, "match")], ["1 file", "2 matches"]);
}
