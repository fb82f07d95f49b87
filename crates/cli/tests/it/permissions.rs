use cairn_testkit::Step;
use serde_json::json;

use crate::support::{Cairn, scripted};

#[test]
fn a_permission_that_asks_is_refused_and_exits_with_3() {
    let (model, world) = scripted([Step::bash("touch made")]);
    let world = world.config(json!({"permission": {"bash": "ask"}}));
    world.cairn(&["run", "Go"]).exits(3).says("bash (touch made)").says("--auto");
    assert!(!world.path("made").exists());
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn auto_allows_what_asks_and_not_what_is_denied() {
    let (_model, world) = scripted([Step::bash("touch made"), Step::bash("rm made"), Step::says("Done.")]);
    let world = world.config(json!({"permission": {"bash": {"*": "ask", "rm *": "deny"}}}));
    world.cairn(&["run", "--auto", "Go"]).success().says("✗ bash rm made");
    assert!(world.path("made").exists());
}

#[test]
fn the_model_is_not_offered_questions() {
    let (model, world) = scripted([Step::says("Done.")]);
    world.cairn(&["run", "Go"]).success();
    let request = model.request(0);
    assert!(request.tools().contains(&"bash") && !request.tools().contains(&"question"));
}

#[test]
fn pure_does_not_use_an_address_that_the_project_names() {
    let (model, world) = scripted([]);
    world.cairn(&["--pure", "run", "Go"]).exits(1).says("scripted");
    assert!(model.requests().is_empty());
}
