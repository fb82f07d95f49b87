//! Snapshots of what programs are written against, so that a break shows in review.

use cairn_testkit::World;
use serde_json::Value;

use crate::support::{Cairn, http_client};

fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

fn help(world: &World, command: &[&str]) -> String {
    let own = world.cairn(&[command, &["--help"]].concat()).success().stdout;
    let listed = own.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = names.filter(|name| !["", "help"].contains(name)).map(|name| help(world, &[command, &[name]].concat()));
    format!("$ {}\n{own}\n{}", [&["cairn"], command].concat().join(" "), below.collect::<String>())
}

#[test]
fn the_help_of_every_command() {
    assert_snapshot("help", &help(&World::empty(), &[]));
}

/// One line for each member of the objects at `pointers`.
fn members(document: &Value, pointers: &[&str]) -> String {
    let members = pointers.iter().flat_map(|pointer| document.pointer(pointer).unwrap().as_object().unwrap());
    members.map(|(name, value)| format!("{name} {value}\n")).collect()
}

#[test]
fn the_schema_of_the_config() {
    let schema = World::empty().cairn(&["debug", "schema"]).success().json();
    assert_snapshot("config", &members(&schema, &["/properties", "/$defs"]));
}

#[tokio::test]
async fn the_openapi_document() {
    let world = World::empty();
    let server = world.start(&["serve", "--port", "0"]);
    let client = http_client(&world);
    let document = client.get(format!("{}/doc", server.address())).send().await.unwrap().json().await.unwrap();
    assert_snapshot("openapi", &members(&document, &["/paths", "/components/schemas"]));
}
