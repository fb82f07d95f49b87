//! Measures masking: on made-up cases, and on ordinary source code.

use std::path::Path;

use cairn_share::{MARKER, Masker};

/// The cases that are known to go wrong. The manual gives their number.
const MISSES: [&str; 7] =
    ["the password is", "login(\"admin\"", "| admin |", "| sudo -S", "two words", "flowstyle", "12/34ab"];
const SOURCE_FILES: [&str; 5] = ["py", "rs", "js", "ts", "go"];

fn masked(text: &str) -> String {
    let mut text = text.to_owned();
    Masker::new([]).unwrap().text(&mut text);
    text
}

/// Puts random letters and digits in the place of each `‹N›`.
fn expanded(line: &str) -> String {
    let letters = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let mut random = blake3::Hasher::new().update(line.as_bytes()).finalize_xof();
    let pieces = line.split(['‹', '›']).enumerate().map(|(at, piece)| {
        if at % 2 == 0 {
            return piece.replace('↵', "\n");
        }
        let mut bytes = vec![0; piece.parse().unwrap()];
        random.fill(&mut bytes);
        bytes.iter().map(|byte| char::from(letters[usize::from(*byte) % letters.len()])).collect()
    });
    pieces.collect()
}

#[test]
fn the_corpus_has_only_the_known_misses_and_no_false_alarm() {
    let is_case = |line: &&str| !line.is_empty() && !line.starts_with("// ");
    let cases: Vec<_> = include_str!("corpus.txt").lines().filter(is_case).map(expanded).collect();
    let mut wrong = Vec::new();
    for case in &cases {
        let pieces = case.split(['«', '»']).enumerate();
        let expected: String = pieces.map(|(at, piece)| if at % 2 == 0 { piece } else { MARKER }).collect();
        let text = case.replace(['«', '»'], "");
        // Alone, and as a line among others.
        let results = [masked(&text), masked(&format!("a\n{text}\nb\n"))];
        let is_right = results == [expected.clone(), format!("a\n{expected}\nb\n")];
        if is_right == MISSES.iter().any(|miss| case.contains(miss)) {
            wrong.push(format!("{case}\n    gave {results:?}"));
        }
    }
    let secrets = cases.iter().filter(|case| case.contains('«')).count();
    println!("{secrets} secrets, of which {} are missed; {} harmless cases", MISSES.len(), cases.len() - secrets);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_cut_of_a_case_causes_a_panic() {
    let mut masker = Masker::new([]).unwrap();
    for case in include_str!("corpus.txt").lines() {
        for (at, _) in case.char_indices() {
            masker.text(&mut case[..at].to_owned());
            masker.text(&mut format!("{}é{}", &case[..at], &case[at..]));
        }
    }
}

/// Prints each line of source code under `$SOURCES` in which something is masked, and then the counts.
#[test]
#[ignore = "it is a measurement, and needs a folder of source code"]
fn false_alarms_in_source_code() {
    fn visit(path: &Path, masker: &mut Masker, counts: &mut [usize; 3]) {
        if path.is_dir() && !path.is_symlink() {
            return path.read_dir().unwrap().for_each(|entry| visit(&entry.unwrap().path(), masker, counts));
        }
        let is_source = path.extension().is_some_and(|it| SOURCE_FILES.iter().any(|kind| it == *kind));
        let Some(text) = is_source.then(|| std::fs::read_to_string(path).ok()).flatten() else { return };
        let mut hidden = text.clone();
        masker.text(&mut hidden);
        let changed = text.lines().zip(hidden.lines()).filter(|(before, after)| before != after);
        let changed = changed.inspect(|(before, _)| println!("masked: {:.160}", before.trim())).count();
        *counts = [counts[0] + 1, counts[1] + text.lines().count(), counts[2] + changed];
    }
    let mut counts = [0; 3];
    for folder in std::env::split_paths(&std::env::var_os("SOURCES").unwrap()) {
        visit(&folder, &mut Masker::new([]).unwrap(), &mut counts);
    }
    println!("{} files, {} lines, {} lines masked", counts[0], counts[1], counts[2]);
}
