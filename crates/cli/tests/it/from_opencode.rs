//! What a user of opencode types first.

use cairn_testkit::World;

use crate::support::Cairn;

#[test]
fn a_command_or_flag_that_cairn_lacks_is_answered_with_what_to_do() {
    let world = World::empty();
    for (arguments, instead) in [
        (&["upgrade"][..], "new release"),
        (&["db", "path"], "cairn debug paths"),
        (&["pr", "12"], "gh pr checkout"),
        (&["--mini"], "one terminal interface"),
        (&["run", "-i", "Hi"], "cairn --prompt"),
    ] {
        world.cairn(arguments).exits(2).says("does not have opencode's").says(instead);
    }
    world.cairn(&["fix the bug"]).exits(2).says("cairn run TEXT");
    let world = world.file("db/schema.sql", "");
    world.cairn(&["db"]).exits(2).says("needs a terminal");
    world.cairn(&["db", "--nope"]).exits(2).says("unexpected argument");
}

#[test]
fn an_empty_list_of_sessions_points_to_opencodes_history_if_there_is_one() {
    let world = World::empty();
    assert!(!world.cairn(&["session", "list"]).success().stderr.contains("opencode"));
    world.write(world.home().join(".local/share/opencode/opencode.db"), "");
    world.cairn(&["session", "list"]).success().says("cairn import --opencode-db");
    assert!(world.cairn(&["doctor"]).stdout.contains("cairn import --opencode-db"));
}

#[test]
fn skills_are_listed_with_their_place_and_text() {
    let world = World::empty().file(".opencode/skill/pdf/SKILL.md", "---\ndescription: PDFs\n---\nSteps");
    let skill = &world.cairn(&["debug", "skill"]).success().json()[0];
    assert_eq!([&skill["name"], &skill["content"]], ["pdf", "Steps"]);
    assert!(skill["location"].as_str().unwrap().ends_with("pdf/SKILL.md"));
}
