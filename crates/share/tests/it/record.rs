use cairn_share::{Diffs, Record, ShareId};
use serde_json::{Value, json};

fn event(session: &str, seq: u64, kind: &str, data: Value) -> String {
    format!("{}\n", json!({"seq": seq, "session": session, "time": 1, "type": kind, "data": data}))
}

fn start() -> String {
    event("ses_a", 1, "session_created", json!({})) + &event("ses_a", 2, "turn_counted", json!({"files": []}))
}

#[test]
fn a_record_grows_by_subagents_and_diffs_and_passes_over_what_it_does_not_know() {
    let mut record = Record::read(start().as_bytes()).unwrap();
    let files = json!([{"file": "a", "patch": "+x", "additions": 1, "deletions": 0}]);
    let diffs: Diffs = serde_json::from_value(json!({"session": "ses_a", "event": 2, "files": files})).unwrap();
    let more = [
        format!("{}\r\n\n", json!(diffs)),
        "{\"type\": \"novelty\"}\n".into(),
        event("ses_a", 3, "later_fact", json!({})),
        event("ses_b", 1, "session_created", json!({"parent": "ses_a"})),
        event("ses_a", 4, "resumed", json!({})),
    ];
    record.extend(more.concat().as_bytes()).unwrap();

    let order: Vec<_> = record.events().iter().map(|event| event.id()).collect();
    assert_eq!(order, ["evt_a_1", "evt_a_2", "evt_b_1", "evt_a_4"]);
    assert_eq!(record.root().unwrap().as_str(), "ses_a");
    assert_eq!(record.diffs(&record.events()[1]), diffs.files);
    assert!(record.diffs(&record.events()[0]).is_empty());
}

#[test]
fn a_bad_line_is_named() {
    for (line, cause) in [
        ("{\"type\": ".to_owned(), "EOF"),
        (event("ses_a", 4, "resumed", json!({})), "expected event 3"),
        (event("ses_a", 3, "said", json!({})), "missing field"),
        (event("ses_a", 3, "turn_ended", json!({"outcome": "odd"})), "unknown variant"),
        (event("ses_b", 1, "session_created", json!({})), "no subagent"),
        (json!({"type": "file_diffs", "session": "ses_a", "event": 9, "files": []}).to_string(), "no earlier event"),
    ] {
        let error = Record::read((start() + &line).as_bytes()).unwrap_err();
        assert!(error.line == 3 && error.cause.contains(cause), "{error}");
    }
}

#[test]
fn only_random_hex_is_an_id() {
    let id = ShareId::random().unwrap();
    assert_eq!(id.as_str().parse::<ShareId>().unwrap(), id);
    assert_ne!(id, ShareId::random().unwrap());
    for bad in ["", "abc", &"../".repeat(11)[..32], &"A".repeat(32)] {
        assert!(bad.parse::<ShareId>().is_err(), "{bad}");
    }
}
