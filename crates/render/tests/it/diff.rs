use cairn_render::diff::{RowKind, parse};

const TWO_FILES: &str = "diff --git a/a.sql b/a.sql\n--- a/a.sql\n+++ b/a.sql\n@@ -7,3 +7,3 @@ table\n keep\n--- gone\n\
                         -let total = 10;\n+++ come\n+let total = 12;\n\\ No newline at end of file\n\
                         --- a/old.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\x1b[2J\r\n";

#[test]
fn rows_are_numbered_and_dashes_in_a_hunk_start_no_file() {
    let files = parse(TWO_FILES);
    assert_eq!(files.iter().map(|file| &file.path[..]).collect::<Vec<_>>(), ["a.sql", "old.txt"]);
    let hunk = &files[0].hunks[0];
    let numbers: Vec<_> = hunk.rows.iter().map(|row| (row.old_number, row.new_number)).collect();
    assert_eq!(numbers, [(Some(7), Some(7)), (Some(8), None), (Some(9), None), (None, Some(8)), (None, Some(9))]);
    assert_eq!((&hunk.heading[..], files[0].count(RowKind::Added)), ("table", 2));
    assert_eq!(files[1].hunks[0].rows[0].text, "bye␛[2J");
}

#[test]
fn replaced_lines_face_each_other_with_the_changed_word_marked() {
    let hunk = &parse(TWO_FILES)[0].hunks[0];
    assert_eq!(hunk.side_by_side(), [(Some(0), Some(0)), (Some(1), Some(3)), (Some(2), Some(4))]);
    assert_eq!(hunk.rows[1].changed, None);
    assert_eq!(&hunk.rows[4].text[hunk.rows[4].changed.clone().unwrap()], "12");
}

#[test]
fn a_diff_cut_anywhere_still_reads() {
    for end in 0..TWO_FILES.len() {
        assert!(parse(&TWO_FILES[..end]).len() <= 2);
    }
    assert!(parse("@@ -4294967295,9 +1 @@\n-x").is_empty());
}
