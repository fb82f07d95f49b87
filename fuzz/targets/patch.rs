//! `FILE|PATCH`: a patch takes away its `-` lines, adds its `+` lines, and leaves the others as they are.

#![no_main]

use bstr::ByteSlice;
use cairn_fuzz::{bare_lines, split_bom};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((before, Ok(hunks))) = data.split_once_str("|").map(|(file, hunks)| (file, hunks.to_str())) else {
        return;
    };
    let patch = format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch");
    let Ok(after) = cairn_tools::fuzzing::patch(before, &patch) else { return };
    // The lines of other files are beside the point.
    if hunks.contains(" File:") {
        return;
    }
    let (bom, before) = split_bom(before);
    let after = after.strip_prefix(bom).expect("the byte order mark is gone");
    let marked = |mark| hunks.lines().filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>().join("\n");
    let together = |file, mark| {
        let mut lines = [bare_lines(file), bare_lines(marked(mark).as_bytes())].concat();
        lines.sort();
        lines
    };
    assert_eq!(together(before, '+'), together(after, '-'));

    let is_gone = |line: &&[u8]| !after.contains_str(line);
    assert!(before.lines().filter(is_gone).count() <= hunks.lines().filter(|line| line.starts_with('-')).count());
});
