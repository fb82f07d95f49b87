use cairn_testkit::{Step, Usage};
use serde_json::json;

use crate::support::{Cairn, scripted};

#[test]
fn tokens_cost_and_tools_are_summed() {
    let usage = |input, cache_read| Usage { input, output: 1000, cache_read, ..Usage::default() };
    let (_model, world) = scripted([
        Step::bash("true").call("read", json!({"filePath": "missing"})).usage(usage(100_000, 0)),
        Step::says("Done.").usage(usage(50_000, 150_000)),
    ]);
    let cost = json!({"cost": {"input": 10, "output": 50, "cache_read": 1}});
    let world = world.config(json!({"provider": {"scripted": {"models": {"m": cost}}}}));
    assert_eq!(world.cairn(&["stats", "--format", "json"]).success().json()["sessions"], 0);
    world.cairn(&["run", "--title", "T", "Go"]).success();

    let stats = world.cairn(&["stats", "--format", "json", "--days", "2", "--project"]).success().json();
    let total = &stats["total"];
    assert_eq!([&stats["sessions"], &stats["prompts"], &total["requests"]], [1, 1, 2]);
    assert_eq!([&total["tokens"]["input"], &total["tokens"]["output"]], [150_000, 2000]);
    assert_eq!(total["cacheHitRate"], 0.5);
    assert!((total["cost"].as_f64().unwrap() - 1.75).abs() < 1e-9);
    assert_eq!(stats["models"]["scripted/m"], *total);
    let days = stats["days"].as_object().unwrap();
    assert_eq!(days.values().map(|day| day["requests"].as_u64().unwrap()).sum::<u64>(), 2);
    assert_eq!([&stats["tools"]["bash"]["failed"], &stats["tools"]["read"]["failed"]], [0, 1]);

    let table = world.cairn(&["stats"]).success().stdout;
    let row: Vec<_> = table.lines().find(|line| line.starts_with("Total")).unwrap().split_whitespace().collect();
    assert_eq!(row, ["Total", "2", "150,000", "2,000", "0", "150,000", "0", "50%", "$1.75"]);
    assert_eq!(world.cairn(&["stats", "--format", "json", "--project", "other"]).success().json()["sessions"], 0);
}
