//! What needs no JavaScript. The suites in `interop/extensions` run real plugins.

use std::os::unix::fs::PermissionsExt;

use cairn_engine::{Engine, Options, TrustMode};
use cairn_testkit::World;
use cairn_workspace::Environment;

/// Whether the runtime was started, and the events so far. The runtime is a script that fails at once.
async fn set_up(world: World, trust: TrustMode) -> (bool, String) {
    let (runtime, mark) = (world.home().join("runtime"), world.home().join("started"));
    world.write(&runtime, "#!/bin/sh\n: >\"$HOME/started\"\necho 'no such option'\nexit 9\n");
    std::fs::set_permissions(&runtime, std::fs::Permissions::from_mode(0o755)).unwrap();
    let environment = Environment::new(world.variables(), world.home(), world.project());
    let engine =
        Engine::new(environment.with_var("CAIRN_PLUGIN_RUNTIME", runtime), Options { trust, ..Options::default() });
    let mut events = engine.bus().subscribe();
    assert!(engine.instance(world.project()).unwrap().tool_names().await.unwrap().contains(&"read".to_owned()));
    engine.shutdown().await;
    (mark.exists(), events.next().await.unwrap().iter().map(|event| event.json.as_str()).collect())
}

#[tokio::test]
async fn the_side_process_starts_only_for_scripts_that_are_trusted() {
    let with_tool = || World::empty().file(".opencode/tools/a.js", "");
    assert!(!set_up(World::empty(), TrustMode::Always).await.0);
    assert!(!set_up(with_tool(), TrustMode::Ask).await.0);
    assert!(!set_up(with_tool(), TrustMode::Never).await.0);

    let (has_started, events) = set_up(with_tool(), TrustMode::Always).await;
    assert!(has_started);
    assert!(
        events.contains("custom tools are off: it exited with status 9; it last wrote: no such option"),
        "{events}"
    );
}
