use cairn_kernel::{Event, Fact};
use cairn_store::jsonl;

use crate::generate::Simulation;
use crate::support::{TestStore, Writer, said};

fn text_of(events: &[Event]) -> String {
    let mut out = Vec::new();
    events.iter().for_each(|event| jsonl::write(&mut out, event).unwrap());
    String::from_utf8(out).unwrap()
}

fn sample() -> (Vec<Event>, String) {
    let store = TestStore::new();
    let mut session = Writer::new(&store, "a");
    session.turn("hello", "WORDS 漢");
    let text = text_of(&session.log);
    (session.log, text)
}

#[test]
fn a_line_has_its_documented_shape() {
    let expected = r#"{"seq":3,"id":"evt_a_3","parent":"evt_a_2","session":"ses_a","time":1000,"type":"prompt_part","data":{"kind":"text","text":"hello"}}"#;
    assert_eq!(sample().1.lines().nth(2), Some(expected));
    assert_eq!(cairn_kernel::line::parse(expected).unwrap(), sample().0[2]);
}

#[test]
fn generated_logs_come_back_the_same() {
    let sessions: Vec<_> = (0..10).map(|seed| Simulation::after(seed, 100)).collect();
    let text: String = sessions.iter().map(|session| text_of(&session.events())).collect();
    let logs = jsonl::read(text.as_bytes()).unwrap();
    assert_eq!((logs.sessions.len(), logs.torn_line), (10, None));
    for (read, session) in logs.sessions.iter().zip(&sessions) {
        assert_eq!((read.state(), read.events()), (&session.state, &*session.events()));
    }
}

#[test]
fn the_way_it_was_saved_makes_no_difference() {
    let (log, text) = sample();
    let sorted = text.lines().map(|line| {
        let mut value: serde_json::Value = serde_json::from_str(line).unwrap();
        value.sort_all_objects();
        format!("{value}\n")
    });
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [marked, text.replace('\n', "\n\n"), text.trim_end().into(), sorted.collect()] {
        let logs = jsonl::read(saved.as_bytes()).unwrap();
        assert_eq!((logs.sessions[0].events(), logs.torn_line), (&*log, None));
    }
}

#[test]
fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let text = sample().1.replace("WORDS 漢", r"\ud83d \uDE00\ud83d\ud83d\ude00 \\ud83d");
    let logs = jsonl::read(text.as_bytes()).unwrap();
    let facts: Vec<&Fact> = logs.sessions[0].events().iter().map(|event| &event.fact).collect();
    assert!(facts.contains(&&said("\u{fffd} \u{fffd}\u{fffd}😀 \\ud83d")));
}

#[test]
fn a_log_cut_off_anywhere_is_read_up_to_its_last_whole_line() {
    let (log, text) = sample();
    for end in 0..text.len() {
        let logs = jsonl::read(&text.as_bytes()[..end]).unwrap();
        let whole = text.as_bytes()[..=end].iter().filter(|byte| **byte == b'\n').count();
        assert_eq!(logs.sessions.first().map_or(&[][..], |batch| batch.events()), &log[..whole], "{end}");
        let is_between_lines = end == 0 || text.as_bytes()[end - 1..=end].contains(&b'\n');
        assert_eq!(logs.torn_line, (!is_between_lines).then_some(whole + 1), "{end}");
    }
}

#[test]
fn a_fault_names_its_line() {
    let text = sample().1;
    let deep = format!(r#""deep":{}"#, "[".repeat(100_000));
    for (from, to, message) in [
        (r#""seq":3"#, r#""seq":4"#, "line 3: expected event 3 of session ses_a, and found event 4"),
        (r#""seq":3"#, r#""seq":3 3"#, "line 3: expected `,` or `}` at column 10"),
        (r#""seq":3"#, &deep, "line 3: it is nested more than"),
        (r#""parent":"evt_a_2""#, r#""parent":"evt_b_2""#, "line 3: the parent \"evt_b_2\" is not an earlier event"),
        (r#""parent":"evt_a_2""#, r#""parent":"evt_a_9""#, "line 3: the parent \"evt_a_9\" is not an earlier event"),
        ("prompt_part", "unheard_of", "line 3: unknown variant `unheard_of`"),
        ("session_created", "session_changed", "line 1: a session's first event"),
        (r#""time":1000"#, r#""time":18446744073709551615"#, "line 1: 18446744073709551615 is not a time"),
    ] {
        let error = jsonl::read(text.replacen(from, to, 1).as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}
