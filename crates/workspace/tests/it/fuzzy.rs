use std::fs;

use cairn_workspace::folder;
use cairn_workspace::fuzzy::{FileIndex, Wanted};
use tempfile::TempDir;

fn tree() -> TempDir {
    let root = TempDir::new().unwrap();
    let files = ["README.md", "src/main.rs", "src/domain/user.rs", "main/notes.txt", "out/main.o", "docs/설계 노트.md"];
    for file in files.into_iter().chain([".git/HEAD", ".github/main.yml", "app/[id]/$page!.tsx"]) {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    fs::write(root.path().join(".gitignore"), "out/\n").unwrap();
    root
}

#[test]
fn a_match_in_the_name_comes_first_and_ignored_files_never() {
    let root = tree();
    let found = FileIndex::build(root.path()).find("main", Wanted::Files, 10);
    assert_eq!(found, ["src/main.rs", ".github/main.yml", "main/notes.txt", "src/domain/user.rs"]);
}

#[test]
fn queries_are_taken_as_people_type_them() {
    let root = tree();
    let index = FileIndex::build(root.path());
    let cases = [
        ("readme", "README.md"),
        ("./src/ma", "src/main.rs"),
        ("user src", "src/domain/user.rs"),
        ("설계", "docs/설계 노트.md"),
        ("[id]/$page!", "app/[id]/$page!.tsx"),
    ];
    for (query, best) in cases {
        assert_eq!(index.find(query, Wanted::Both, 1), [best], "{query}");
    }
    assert!(index.find(&"é".repeat(100_000), Wanted::Both, 1).is_empty());
}

#[test]
fn no_query_lists_from_the_top() {
    let root = tree();
    let found = FileIndex::build(root.path()).find("", Wanted::Folders, 10);
    assert_eq!(found, ["app/", "docs/", "main/", "src/", "app/[id]/", "src/domain/", ".github/"]);
}

#[test]
fn a_listing_marks_what_is_ignored_even_inside_an_ignored_folder() {
    let root = tree();
    let ignored = |folder: &str| -> Vec<String> {
        let entries = folder::list(root.path(), &root.path().join(folder)).unwrap().into_iter();
        entries
            .filter(|entry| entry.is_ignored)
            .map(|entry| entry.path.file_name().unwrap().display().to_string())
            .collect()
    };
    assert_eq!(ignored(""), [".git", "out"]);
    assert_eq!(ignored("out"), ["main.o"]);
    assert!(ignored("src/domain").is_empty());
}
