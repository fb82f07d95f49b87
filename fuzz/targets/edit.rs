//! `FILE|OLD|NEW`: an edit puts the new text in the old one's place, and changes no byte outside it.

#![no_main]

use bstr::ByteSlice;
use cairn_fuzz::{bare_lines, split_bom};
use cairn_tools::fuzzing::{edit, write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [before, old, new] = data.splitn_str(3, "|").collect::<Vec<_>>()[..] else { return };
    let (Ok(old), Ok(new)) = (old.to_str(), new.to_str()) else { return };
    let (one, all, whole) = (edit(before, old, new, false), edit(before, old, new, true), write(before, new));
    // Beside a new line break, a stray carriage return becomes part of it. A stray mark may end up at the start.
    let (bom, body) = split_bom(before);
    let is_odd = |text: &[u8]| plain(text).contains(&b'\r') || text.contains_str("\u{feff}");
    if [body, old.as_bytes(), new.as_bytes()].into_iter().any(is_odd) {
        return;
    }
    let (old, new) = (plain(old.as_bytes()), plain(new.as_bytes()));
    if let Ok(after) = whole {
        assert_eq!(plain(&after).as_bstr(), [bom, &new].concat().as_bstr());
    }
    if let Ok((after, false)) = &all {
        assert_eq!(plain(after).as_bstr(), [bom, &plain(body).replace(&old, &new)].concat().as_bstr());
    }
    let Ok((after, is_loose)) = &one else { return };
    assert_eq!(one.as_ref().ok(), all.as_ref().ok());
    let (start, end) = if *is_loose { around_lines(body, &old) } else { around_text(body, &old) };
    let middle = after.strip_prefix(bom).and_then(|rest| rest.strip_prefix(start)?.strip_suffix(end));
    assert_eq!(bare_lines(middle.expect("bytes outside the match changed")), bare_lines(&new));
});

fn plain(text: &[u8]) -> Vec<u8> {
    text.replace("\r\n", "\n")
}

fn around_text<'a>(body: &'a [u8], old: &[u8]) -> (&'a [u8], &'a [u8]) {
    let starts: Vec<_> = (0..=body.len()).filter(|at| !body[..*at].ends_with(b"\r")).collect();
    let at = plain(body).find(old).expect("the match is not in the file");
    (&body[..starts[at]], &body[starts[at + old.len()]..])
}

fn around_lines<'a>(body: &'a [u8], old: &[u8]) -> (&'a [u8], &'a [u8]) {
    let (lines, old): (Vec<_>, Vec<_>) = (body.lines_with_terminator().collect(), old.lines().collect());
    let is_match = |run: &[&[u8]]| run.iter().zip(&old).all(|(line, old)| bare_lines(line) == bare_lines(old));
    let at = lines.windows(old.len()).position(is_match).expect("the match is not in the file");
    (&body[..lines[..at].concat().len()], &body[lines[..at + old.len()].concat().len()..])
}
