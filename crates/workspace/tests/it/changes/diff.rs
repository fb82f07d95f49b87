use cairn_workspace::changes::{self, Omitted};
use cairn_workspace::git::Status;

use super::{Project, name};

#[test]
fn a_diff_shows_the_net_effect_on_files() {
    let project = Project::new("echo old > a; echo gone > b; echo same > c");
    let first = project.agent(r"echo between > a; rm b; echo other > c; mkdir d; printf '\0' > d/binary");
    let second = project.agent("printf new > a; echo same > c; seq 200000 > long");
    let diff = changes::diff(&*project.blobs, &[first, second].concat(), 3).unwrap();
    let rows: Vec<_> =
        diff.iter().map(|it| (name(&it.path), it.status, it.additions, it.deletions, it.omitted)).collect();
    assert_eq!(
        rows,
        [
            ("a", Status::Modified, 1, 1, None),
            ("b", Status::Deleted, 0, 1, None),
            ("d/binary", Status::Added, 0, 0, Some(Omitted::Binary)),
            ("long", Status::Added, 200_000, 0, Some(Omitted::TooLarge)),
        ]
    );
    assert_eq!(diff[0].patch, "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n\\ No newline at end of file\n");
    assert_eq!(diff[1].patch, "--- a/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n");
}
