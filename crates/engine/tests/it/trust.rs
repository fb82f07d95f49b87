use std::sync::Arc;

use cairn_engine::{Engine, Instance, Options, TrustMode};
use cairn_protocol::{TrustDecision, TrustState};
use cairn_testkit::World;
use cairn_workspace::Environment;

fn open(world: &World, trust: TrustMode) -> Arc<Instance> {
    let environment = Environment::new(world.variables(), world.home(), world.project());
    Engine::new(environment, Options { trust, ..Options::default() }).instance(world.project()).unwrap()
}

async fn has_command(instance: &Instance, name: &str) -> bool {
    instance.commands().await.unwrap().iter().any(|command| command.name == name)
}

#[tokio::test]
async fn trust_is_asked_once_and_again_when_what_needs_it_changes() {
    let world =
        World::empty().file(".opencode/commands/runs.md", "!`true`").file(".opencode/commands/plain.md", "Text");
    let instance = open(&world, TrustMode::Ask);
    let asked = instance.trust().await.unwrap();
    assert_eq!((asked.state, asked.items.len()), (TrustState::Undecided, 1));
    assert!(has_command(&instance, "plain").await && !has_command(&instance, "runs").await);

    let decision = TrustDecision { trusted: true, fingerprint: asked.fingerprint };
    instance.decide_trust(decision.clone()).await.unwrap();
    assert!(has_command(&instance, "runs").await);
    assert_eq!(open(&world, TrustMode::Ask).trust().await.unwrap().state, TrustState::Trusted);
    assert!(!has_command(&open(&world, TrustMode::Never), "runs").await);
    assert!(open(&world, TrustMode::Never).decide_trust(decision.clone()).await.is_err());

    world.write(".opencode/commands/runs.md", "!`something else`");
    assert!(!has_command(&instance, "runs").await);
    assert!(instance.decide_trust(decision).await.is_err());
    let fingerprint = instance.trust().await.unwrap().fingerprint;
    let refused = instance.decide_trust(TrustDecision { trusted: false, fingerprint }).await.unwrap();
    assert_eq!(refused.state, TrustState::Untrusted);
    assert!(has_command(&open(&world, TrustMode::Always), "runs").await);
}
