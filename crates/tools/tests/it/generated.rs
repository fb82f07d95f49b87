//! Seeded properties of `edit` and `apply_patch`, over files with mixed endings, odd bytes and any indentation.

use bstr::{BString, ByteSlice};
use cairn_tools::Status;
use fastrand::Rng;
use serde_json::json;

use crate::patch;
use crate::world::World;

struct Sample {
    bom: &'static [u8],
    /// Each with its ending, and unlike every other.
    lines: Vec<Vec<u8>>,
}

impl Sample {
    fn new(rng: &mut Rng) -> Self {
        let endings = rng.choice([&["\n"][..], &["\r\n"], &["\n", "\r\n"]]).unwrap();
        let (unit, extra) =
            (rng.choice(["\t", "  "]).unwrap(), rng.choice([&b""[..], b" \xe9", b" \xc3\xa9"]).unwrap());
        let line = |n| {
            let start = format!("{}line_{n};", unit.repeat(rng.usize(..3)));
            [start.as_bytes(), if rng.bool() { extra } else { b"" }, rng.choice(endings).unwrap().as_bytes()].concat()
        };
        let mut lines: Vec<_> = (0..12).map(line).collect();
        if rng.bool() {
            lines.push(b"end".to_vec());
        }
        Self { bom: if rng.bool() { b"\xef\xbb\xbf" } else { b"" }, lines }
    }

    fn content(&self) -> BString {
        [self.bom, &self.lines.concat()].concat().into()
    }

    /// A line as the model reads it.
    fn shown(&self, index: usize) -> String {
        self.lines[index].to_str_lossy().trim_end().to_owned()
    }

    /// Checks that line `index` gave way to `added`, and that no other byte changed.
    #[track_caller]
    fn assert_replaced(&self, after: &[u8], index: usize, added: &[String], seed: u64) {
        let (start, end) = ([self.bom, &self.lines[..index].concat()].concat(), self.lines[index + 1..].concat());
        let middle = after.strip_prefix(&start[..]).and_then(|rest| rest.strip_suffix(&end[..]));
        let middle = middle.unwrap_or_else(|| panic!("seed {seed}: {:?} became {:?}", self.content(), after.as_bstr()));
        assert_eq!(middle.lines().map(|line| line.to_str_lossy()).collect::<Vec<_>>(), added, "seed {seed}");
        let ending = |line: &[u8]| (line.ends_with(b"\r\n"), line.ends_with(b"\n"));
        let is_usual = |line| self.lines[..12].iter().any(|old| ending(old) == ending(line));
        assert!(middle.lines_with_terminator().all(is_usual), "seed {seed}");
    }
}

/// Lines to put in place of `shown`, as deep as it is.
fn additions(shown: &str, rng: &mut Rng) -> Vec<String> {
    let indent = &shown[..shown.len() - shown.trim_start().len()];
    (0..rng.usize(..4)).map(|n| format!("{indent}added_{n};")).collect()
}

#[tokio::test]
async fn an_edit_changes_its_lines_and_no_other_byte() {
    let world = World::new();
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (sample, index) = (Sample::new(&mut rng), rng.usize(1..11));
        world.write("f", sample.content());
        let added = additions(&sample.shown(index), &mut rng);
        let trailing = rng.choice(["", " "]).unwrap();
        let around = |middle: &[String]| {
            format!(
                "{}{trailing}\n{}",
                sample.shown(index - 1),
                [middle, &[sample.shown(index + 1)]].concat().join("\n")
            )
        };
        let args = json!({ "filePath": "f", "oldString": around(&[sample.shown(index)]), "newString": around(&added) });
        let result = world.call("edit", args).await;
        assert_eq!(result.status, Status::Completed, "seed {seed}: {result:?}");
        sample.assert_replaced(&world.read("f"), index, &added, seed);
    }
}

#[tokio::test]
async fn a_hunk_changes_its_lines_and_no_other_byte() {
    let world = World::new();
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (sample, index) = (Sample::new(&mut rng), rng.usize(..12));
        world.write("f", sample.content());
        let added = additions(&sample.shown(index), &mut rng);
        let context = |range: std::ops::Range<usize>| range.map(|line| format!(" {}", sample.shown(line)));
        let hunk: Vec<_> = context(index.saturating_sub(rng.usize(..3))..index)
            .chain([format!("-{}", sample.shown(index))])
            .chain(added.iter().map(|line| format!("+{line}")))
            .chain(context(index + 1..sample.lines.len().min(index + 1 + rng.usize(..3))))
            .collect();
        let result = patch::apply(&world, &format!("*** Update File: f\n@@\n{}", hunk.join("\n"))).await;
        assert_eq!(result.status, Status::Completed, "seed {seed}: {result:?}");
        sample.assert_replaced(&world.read("f"), index, &added, seed);
    }
}

#[tokio::test]
async fn an_invented_line_changes_nothing() {
    let world = World::new();
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let (sample, start) = (Sample::new(&mut rng), rng.usize(..7));
        world.write("f", sample.content());
        let mut old: Vec<_> = (start..start + 5).map(|line| sample.shown(line)).collect();
        let wrong = rng.usize(1..4);
        old[wrong] = old[wrong].replace(';', ",");
        let edited = world.call("edit", json!({ "filePath": "f", "oldString": old.join("\n"), "newString": "" })).await;
        let patched = patch::apply(&world, &format!("*** Update File: f\n-{}", old.join("\n-"))).await;
        for result in [edited, patched] {
            crate::world::assert_fails(&result, &format!("{}: {}", start + wrong + 1, sample.shown(start + wrong)));
        }
        assert_eq!(world.read("f"), sample.content(), "seed {seed}");
    }
}

fn noise(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..most)).map(|_| *rng.choice(pieces).unwrap()).collect()
}

/// Planning alone covers the text handling, and spares the disk.
#[tokio::test]
async fn no_input_panics() {
    let world = World::new();
    let text = ["a", "b", "é", " ", "\t", "\n", "\n", "\r", "\r\n", "\u{feff}"];
    let syntax = ["\n a", "\n-a", "\n+b", "\n-", "\n+", "\n", " ", "\t", "é", "\n@@", "\n@@ a", "\n*** End of File"];
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        world.write("f", noise(rng, &text, 14));
        let (old, new) = (noise(rng, &text, 5), noise(rng, &text, 6));
        let patch = format!("*** Begin Patch\n*** Update File: f{}\n*** End Patch", noise(rng, &syntax, 8));
        for (tool, args) in [
            ("edit", json!({ "filePath": "f", "oldString": old, "newString": new, "replaceAll": rng.bool() })),
            ("write", json!({ "filePath": "f", "content": new })),
            ("apply_patch", json!({ "patchText": patch })),
        ] {
            if let Err(failure) = world.prepare_call(tool, args).await {
                assert!(!failure.to_string().contains("unexpectedly"), "seed {seed}, {tool}: {failure}");
            }
        }
    }
}
