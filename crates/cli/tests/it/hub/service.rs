use rustix::process::Signal;

use super::*;
use crate::support::eventually;

#[tokio::test]
async fn shutting_down_finishes_open_requests_and_takes_no_new_ones() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let share = hub.create().await;
    let upload = hub.begin_upload(&share, 0, line("last").len());
    hub.running.signal(Signal::TERM);
    eventually("the port to close", || hub.connect().is_err());
    assert!(upload.finish(&line("last")).starts_with("HTTP/1.1 204"));
    hub.running.wait().success().says("\"is_all_answered\":true");
    assert_eq!(Hub::start(&world, &[]).log(&share).await.text, line("last"));
}

#[tokio::test]
async fn the_log_is_json_and_opens_no_share() {
    let world = World::empty();
    let hub = Hub::start(&world, &["--log-level", "debug"]);
    let share = hub.create().await;
    hub.put(&share, 0, line("private words")).await.is(204);
    hub.put(&share, 7, line("private words")).await.is(409);
    let log = hub.log(&share).await.is(200);
    assert!(log.headers["cache-control"].to_str().unwrap().contains("no-store"));
    hub.get(&format!("/s/{}.?again={}", share.id, share.id)).await.is(200);
    hub.get(&format!("/s/{}x?again={}", share.id, share.id)).await.is(404);
    std::fs::write(&stored(&world, &["shares"])[0], "{").unwrap();
    hub.delete(&share).await.is(503);
    hub.running.signal(Signal::TERM);

    let log = hub.running.wait().success().stderr;
    assert!(![&share.id[..16], &share.secret, TOKEN, "private words"].iter().any(|text| log.contains(text)), "{log}");
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let find = |key: &str, value: Value| entries.iter().find(|entry| entry[key] == value).expect(&log);
    let name = find("message", "shared".into())["share"].as_str().unwrap();
    assert_eq!(find("status", 409.into())["path"], format!("/api/v1/share/<{name}>/chunks/7"));
    assert!(find("level", "ERROR".into())["error"].as_str().unwrap().ends_with("is damaged"));
}

#[test]
fn by_default_shares_are_kept_in_the_data_folder() {
    let world = World::empty();
    let mut command = world.program(&["hub", "--port", "0"]);
    Running::start(command.env("CAIRN_HUB_TOKEN", format!("{TOKEN}\r\n")).env("CAIRN_DATA_DIR", "data")).address();
    assert!(world.path("data/hub/hub.json").exists());
}

#[test]
fn a_hub_that_is_set_up_wrongly_says_why_and_does_not_start() {
    let world = World::empty().file("full/notes.txt", "").file("later/hub.json", "{\"format\":2}\n");
    world.cairn(&["hub", "--port", "0"]).exits(1).says("CAIRN_HUB_TOKEN");
    let start = |flags: &str, variable: (&str, &str)| {
        let mut command = world.program(&["hub", "--port", "0"]);
        Running::start(command.args(flags.split_whitespace()).env("CAIRN_HUB_TOKEN", TOKEN).envs([variable])).wait()
    };
    let (none, secret) = (("UNUSED", ""), ("CAIRN_HUB_OIDC_SECRET", "the-clients-secret"));
    start("", ("CAIRN_HUB_TOKEN", "short")).exits(1).says("at least 16");
    start("--public-url https://example.com/hub", none).exits(1).says("no path");
    start("--storage full", none).exits(1).says("holds other files");
    start("--storage later", none).exits(1).says("format");
    start("--storage ftp://127.0.0.1/shares", none).exits(1).says("s3://");
    for (name, value) in [("AWS_ENDPOINT", "127.0.0.1:9"), ("AWS_ACCESS_KEY_ID", "made\nup"), ("AWS_REGION", "eu west")]
    {
        let mut command = world.program(&["hub", "--port", "0", "--storage", "s3://bucket"]);
        let keys = [("AWS_ACCESS_KEY_ID", "made-up"), ("AWS_SECRET_ACCESS_KEY", "made-up"), ("CAIRN_HUB_TOKEN", TOKEN)];
        command.envs(keys).env("AWS_ENDPOINT", "http://127.0.0.1:9").env(name, value);
        Running::start(&mut command).wait().exits(1).says(&format!("variable {name}"));
    }
    for time in ["30", "0d", "1w", "99999999999d"] {
        start(&format!("--expire {time}"), none).exits(2).says("such as 30d");
    }
    start("", secret).exits(2).says("--oidc-issuer");
    start("--oidc-domain example.com", none).exits(2).says("--oidc-issuer");
    let sign_on = "--oidc-client hub --oidc-issuer ftp://127.0.0.1";
    start(sign_on, none).exits(2).says("CAIRN_HUB_OIDC_SECRET");
    start(sign_on, secret).exits(2).says("--oidc-domain").says("--oidc-allow-everyone");
    start(&format!("{sign_on} --oidc-allow-everyone"), secret).exits(1).says("https");
    start(&format!("{sign_on} --oidc-domain *.example.com"), secret).exits(1).says("not the domain");
}
