//! Time-outs, cancellation, closed ports, proxies and redirects.

use std::time::Duration;

use cairn_provider::{Chunk, ErrorKind, Protocol, Target, Timeouts, Transport};
use cairn_testkit::{Gate, ScriptedModel, Step};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::providers::named;
use crate::support::{Site, ask, ask_through, closed_port, environment, hello, outline, target, transport};

const ANSWER: &str = r#"data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}"#;
const BRIEF: Option<Duration> = Some(Duration::from_millis(50));

fn at(base_url: &str) -> Target {
    Target { base_url: base_url.into(), ..target("p", "m", Protocol::Chat) }
}

/// Sends `event`, stays silent, and ends when the client hangs up.
async fn falls_silent(event: &'static str) -> (Target, tokio::task::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let target = at(&format!("http://{}", listener.local_addr().unwrap()));
    let serving = tokio::spawn(async move {
        let (mut connection, _) = listener.accept().await.unwrap();
        connection.read_u8().await.unwrap();
        connection.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{event}\n\n").as_bytes()).await.unwrap();
        while connection.read(&mut [0; 4096]).await.is_ok_and(|length| length > 0) {}
    });
    (target, serving)
}

#[tokio::test]
async fn each_time_out_names_its_option() {
    let none = Timeouts { header: None, idle: None, total: None };
    for (step, timeouts, option) in [
        (Step::says("Hi").after(&Gate::new()), Timeouts { header: BRIEF, ..none }, "`headerTimeout`"),
        (Step::says("Hi").hang(), Timeouts { idle: BRIEF, ..none }, "`chunkTimeout`"),
        (Step::says("Hi").hang(), Timeouts { total: BRIEF, ..none }, "`timeout`"),
    ] {
        let server = ScriptedModel::start([step]);
        let error = ask(&Target { timeouts, ..named("messages").target(&server) }, hello()).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::TimedOut);
        assert!(error.hint().unwrap().contains(option), "{error:?}");
    }
}

#[tokio::test]
async fn silence_after_the_finish_costs_only_the_usage() {
    let (mut target, _) = falls_silent(ANSWER).await;
    target.timeouts.idle = Some(Duration::from_secs(1));
    assert_eq!(outline(&ask(&target, hello()).await.unwrap()), r#""Hi" | Stop"#);
}

#[tokio::test]
async fn text_comes_as_it_is_sent_and_dropping_the_stream_hangs_up() {
    let (target, serving) = falls_silent(r#"data: {"choices":[{"delta":{"content":"Hi"}}]}"#).await;
    let transport = transport();
    let mut stream = transport.stream(&target, hello()).await.unwrap();
    assert_eq!(stream.next().await.unwrap().unwrap(), [Chunk::Text { index: 0, delta: "Hi".into() }]);
    drop(stream);
    tokio::time::timeout(Duration::from_secs(60), serving).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_closed_port_is_named_without_the_credentials_in_its_address() {
    let (_socket, origin) = closed_port();
    let address = format!("{}/v1?key=hunter2", origin.replace("://", "://me:hunter2@"));
    let error = ask(&at(&address), hello()).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unreachable);
    assert!(error.message.contains(&format!("{origin}/v1")) && !error.message.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn bad_addresses_and_headers_are_faults_of_the_set_up() {
    let bad_header = Target { headers: vec![("x-a".into(), "one\ntwo".into())], ..at("http://127.0.0.1") };
    for target in [at(""), at("localhost:8080"), bad_header] {
        assert_eq!(cairn_provider::encode(&target, hello()).err().map(|error| error.kind), Some(ErrorKind::Setup));
    }
}

#[tokio::test]
async fn proxy_variables_are_honoured_in_either_case() {
    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        let proxy = Site::start(&[("POST http://model.invalid/chat/completions", ANSWER)]).await;
        let via = Transport::new(&environment(&[(variable, &proxy.origin.replace("://", "://me:pw@"))]));
        ask_through(&via, &at("http://model.invalid"), hello()).await.unwrap();
        assert_eq!(proxy.visits()[0].headers["proxy-authorization"], "Basic bWU6cHc=");
    }
}

#[tokio::test]
async fn https_is_tunnelled_and_loopback_is_reached_directly() {
    let (proxy, local) = (Site::start::<&str>(&[]).await, Site::start(&[("POST /chat", ANSWER)]).await);
    let via = Transport::new(&environment(&[("HTTPS_PROXY", &proxy.origin), ("HTTP_PROXY", &proxy.origin)]));
    ask_through(&via, &at(&local.origin), hello()).await.unwrap();
    let error = ask_through(&via, &at("https://model.invalid"), hello()).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unreachable);
    assert_eq!(proxy.visits().iter().map(|visit| &visit.line).collect::<Vec<_>>(), ["CONNECT model.invalid:443"]);
}

#[test]
fn a_bad_proxy_variable_is_named_but_not_quoted() {
    let error = Transport::new(&environment(&[("HTTPS_PROXY", "http://me:hunter2@[")])).client().unwrap_err();
    assert_eq!(error.message, "HTTPS_PROXY is not a valid proxy address");
}

#[tokio::test]
async fn a_request_does_not_follow_a_redirect_to_another_server() {
    let elsewhere = Site::start(&[("POST /", ANSWER)]).await;
    let server = ScriptedModel::start([Step::http(307, "").header("location", &elsewhere.origin)]);
    let error = ask(&named("messages").target(&server), hello()).await.unwrap_err();
    assert_eq!((error.status, elsewhere.visits().len()), (Some(307), 0));
    assert!(error.hint().unwrap().contains(&format!("It leads to {}.", elsewhere.origin)));
}
