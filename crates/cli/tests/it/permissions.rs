use cairn_testkit::{Role, ScriptedModel, Step, World};
use serde_json::json;

use crate::support::{Cairn, http_client, scripted};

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
    world.cairn(&["run", "--auto", "Go"]).success().says("✗ Run rm made");
    assert!(world.path("made").exists());
}

#[test]
fn the_model_is_not_offered_questions() {
    let (model, world) = scripted([Step::says("Done.")]);
    world.cairn(&["run", "Go"]).success();
    let request = model.request(0);
    assert!(request.tools().contains(&"bash") && !request.tools().contains(&"question"));
}

#[tokio::test]
async fn who_can_be_asked_depends_on_who_sent_the_prompt_and_not_on_who_began_the_session() {
    let model = ScriptedModel::with(|_| Step::says("Done."));
    let world = World::new(&model).config(json!({"command": {"greet": {"template": "Greet"}}}));
    let can_ask = || {
        let request = model.requests().pop().unwrap();
        let told = request.texts(Role::User).join("\n");
        let is_told = told.rfind("You can ask the user") > told.rfind("Nobody is there");
        assert_eq!(is_told, request.tools().contains(&"question"), "{told}");
        is_told
    };
    let printed = world.cairn(&["run", "--format", "json", "Begin"]).success().json_lines();
    let server = world.start(&["serve", "--port", "0"]);
    let address = format!("{}/session/{}/message", server.address(), printed[0]["sessionID"].as_str().unwrap());
    let prompt = json!({"parts": [{"type": "text", "text": "Go on"}]});
    for (task, input) in [(&["More"][..], ""), (&["/greet"], ""), (&["--command", "greet"], ""), (&[], "Piped")] {
        http_client(&world).post(&address).json(&prompt).send().await.unwrap().error_for_status().unwrap();
        assert!(can_ask(), "before {task:?}");
        world.cairn_with_input(&[&["run", "--continue"], task].concat(), input).success();
        assert!(!can_ask(), "{task:?}");
    }
}

#[test]
fn pure_does_not_use_an_address_that_the_project_names() {
    let (model, world) = scripted([]);
    world.cairn(&["--pure", "run", "Go"]).exits(1).says("scripted").says("not trusted").says("--pure");
    for trust in [&["--pure"][..], &[]] {
        let ended = world.cairn(&[trust, &["run", "--model", "other/m", "Go"]].concat()).exits(1).says("other");
        assert!(!ended.stderr.contains("not trusted"), "{ended:#?}");
    }
    assert!(model.requests().is_empty());
}

/// The model hands the task down `depth` subagents, of which the last must ask before it makes the file `made`.
pub(crate) fn delegating(depth: usize) -> (ScriptedModel, World) {
    let model = ScriptedModel::with(move |request| {
        let level = (1..=depth).find(|level| request.prompt().contains(&format!("Level {level}"))).unwrap_or(0);
        let errand = format!("Level {}", level + 1);
        match request.results() {
            [] if level == depth => Step::bash("touch made"),
            [] => Step::calls("task", json!({"description": "Help", "prompt": errand, "subagent_type": "general"})),
            _ => Step::says(format!("Done at {level}.")),
        }
    });
    let world = World::new(&model).config(json!({"permission": {"bash": "ask"}, "subagent_depth": depth}));
    (model, world)
}

#[test]
fn a_subagents_permission_is_answered_at_any_depth() {
    for depth in [1, 2] {
        let (model, world) = delegating(depth);
        // The refusal ends the subagent's turn and not the task: its parent is told, and goes on.
        let ended = world.cairn(&["run", "Go"]).success().says("Refused permission for bash (touch made)");
        assert_eq!(ended.stdout, "Done at 0.\n");
        assert!(model.request(depth + 1).results()[0].output.contains("refused its call to bash"));
        assert!(!world.path("made").exists());
        assert_eq!(world.cairn(&["run", "--auto", "Go"]).success().stdout, "Done at 0.\n");
        assert!(world.path("made").exists());
    }
}

#[test]
fn a_rule_is_suggested_only_where_one_would_allow_the_call() {
    let (_model, world) = crate::hooks::hooked(json!({"permissionDecision": "ask"}), [Step::bash("true")]);
    let ended = world.cairn(&["run", "Go"]).exits(3).says("Change the hook").says("asked. A hook asks about");
    assert!(!ended.stderr.contains("`permission."), "{ended:?}");

    let unsandboxed = Step::calls("bash", json!({"command": "true", "unsandboxed": true}));
    let cases = [
        (json!({"bash": "ask"}), Step::bash("touch a"), "Allow it under `permission.bash`"),
        (json!({}), unsandboxed, "under `sandbox`"),
        (json!({"bash": {"*": "allow", "rm *": "deny"}}), Step::bash("$(cat name) a"), "whatever is allowed"),
        (json!({"read": {"secret": "deny"}}), Step::bash("cat $(ls)"), "whatever is allowed"),
    ];
    for (rules, step, hint) in cases {
        let (_model, world) = scripted([step]);
        world.config(json!({"permission": rules})).cairn(&["run", "Go"]).exits(3).says(hint).says("--auto");
    }
}
