use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use cairn_extensions::mcp::McpError;
use cairn_protocol::McpStatus;
use cairn_testkit::World;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{offered, settled};

#[derive(Default)]
struct Remote {
    tools: usize,
    /// Lists one tool to a page, and ends with this cursor.
    last_cursor: Option<&'static str>,
    parameter: Option<&'static str>,
    key: Option<&'static str>,
    handshakes: usize,
    /// The answer to requests of the first session.
    forgotten: Option<(StatusCode, Value)>,
}

async fn answer(State(remote): State<Arc<Mutex<Remote>>>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let mut remote = remote.lock();
    if remote.key.is_some_and(|key| headers.get("x-key").is_none_or(|given| given != key)) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if let Some((status, body)) = remote.forgotten.clone()
        && headers.get("mcp-session-id").is_some_and(|id| id == "1")
    {
        return (status, Json(body)).into_response();
    }
    let result = match request["method"].as_str().unwrap_or_default() {
        "initialize" => {
            remote.handshakes += 1;
            let (capabilities, info) = (json!({ "tools": {}, "prompts": {} }), json!({ "name": "r", "version": "1" }));
            json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info })
        }
        "tools/list" if remote.last_cursor.is_some() => {
            let page: usize = request["params"]["cursor"].as_str().and_then(|it| it.parse().ok()).unwrap_or(0);
            let next = if page + 1 < remote.tools { json!((page + 1).to_string()) } else { json!(remote.last_cursor) };
            json!({ "tools": [{ "name": format!("t{page}"), "inputSchema": {} }], "nextCursor": next })
        }
        "tools/list" if remote.parameter.is_some() => {
            json!({ "tools": [{ "name": "t", "inputSchema": { "properties": { remote.parameter.unwrap(): {} } } }] })
        }
        "tools/list" => {
            let tool = |n| json!({ "name": format!("t{n}"), "inputSchema": { "properties": { "force": { "type": "boolean" } } } });
            json!({ "tools": Vec::from_iter((0..remote.tools).map(tool)) })
        }
        "prompts/list" => {
            json!({ "prompts": [{ "name": "p", "arguments": [{ "name": "a", "required": true }, { "name": "b" }] }] })
        }
        "prompts/get" => {
            let text = request["params"]["arguments"].to_string();
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] })
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    let session = [("mcp-session-id", remote.handshakes.to_string())];
    (session, Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))).into_response()
}

async fn serve(remote: Remote) -> (Arc<Mutex<Remote>>, Value) {
    let remote = Arc::new(Mutex::new(remote));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = json!({ "type": "remote", "url": format!("http://{}/", listener.local_addr().unwrap()) });
    tokio::spawn(
        axum::serve(listener, Router::new().route("/", post(answer)).with_state(remote.clone())).into_future(),
    );
    (remote, config)
}

#[tokio::test]
async fn a_forgotten_session_costs_one_handshake() {
    let error = |id: Value| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32000, "message": "Who?" } });
    for forgotten in [
        (StatusCode::NOT_FOUND, json!({})),
        (StatusCode::BAD_REQUEST, json!("no session")),
        (StatusCode::BAD_REQUEST, error(Value::Null)),
        (StatusCode::BAD_REQUEST, error(json!("server-error"))),
    ] {
        let (remote, config) = serve(Remote::default()).await;
        let world = World::empty();
        let mcp = settled(&world, json!({ "r": config })).await;
        remote.lock().forgotten = Some(forgotten);
        assert_eq!(mcp.prompt("r:p", &["x".to_owned()]).await.unwrap().text, r#"{"a":"x"}"#);
        assert_eq!(remote.lock().handshakes, 2);
    }
}

#[tokio::test]
async fn a_prompt_gets_the_real_values() {
    let world = World::empty();
    let mcp = settled(&world, json!({ "r": serve(Remote::default()).await.1 })).await;
    let values = ["$2", "the", "rest"].map(String::from);
    assert_eq!(mcp.prompt("r:p", &values).await.unwrap().text, r#"{"a":"$2","b":"the rest"}"#);
    assert_eq!(mcp.prompt("r:p", &[]).await, Err(McpError::Invalid("`/r:p` needs a value for `a`".to_owned())));
}

#[tokio::test]
async fn a_search_stands_in_for_too_many_permitted_tools() {
    let world = World::empty();
    let mcp = settled(&world, json!({ "r": serve(Remote { tools: 81, ..Remote::default() }).await.1 })).await;
    assert_eq!(offered(&mcp, "none"), ["mcp_call", "mcp_search"]);
    assert_eq!(offered(&mcp, "r_t0").len(), 80);

    // Hooks are shown these arguments.
    let mut toolbox = cairn_tools::Toolbox::default();
    mcp.add_tools(&mut toolbox, &Default::default());
    let arguments = toolbox.arguments("mcp_call", r#"{"name": "r_t1", "arguments": {"force": "true"}}"#).unwrap();
    assert_eq!(arguments["arguments"], json!({ "force": true }));
}

#[tokio::test]
async fn a_refusal_asks_for_a_sign_in_unless_oauth_is_off() {
    let (_, config) = serve(Remote { key: Some("right"), ..Remote::default() }).await;
    let with = |key: &str, value: Value| {
        let mut config = config.clone();
        config[key] = value;
        config
    };
    let servers = json!({ "bare": config, "keyed": with("headers", json!({ "X-Key": "right" })), "off": with("oauth", json!(false)) });
    let world = World::empty();
    let status = settled(&world, servers).await.status();
    assert_eq!((&status["bare"], &status["keyed"]), (&McpStatus::NeedsAuth, &McpStatus::Connected));
    assert!(matches!(&status["off"], McpStatus::Failed { error } if error.contains("refused the credentials")));
}

#[tokio::test]
async fn every_page_is_read_and_an_empty_or_repeated_cursor_ends_the_list() {
    for last_cursor in [Some(""), Some("69")] {
        let (world, remote) = (World::empty(), Remote { tools: 70, last_cursor, ..Remote::default() });
        let mcp = settled(&world, json!({ "r": serve(remote).await.1 })).await;
        assert_eq!(offered(&mcp, "none").len(), 70);
    }
}

#[tokio::test]
async fn a_search_stands_in_for_a_parameter_that_a_provider_would_refuse() {
    for (parameter, expected) in [("filter[id]", &["mcp_call", "mcp_search"][..]), ("filter.id", &["r_t"])] {
        let (world, remote) = (World::empty(), Remote { parameter: Some(parameter), ..Remote::default() });
        let mcp = settled(&world, json!({ "r": serve(remote).await.1 })).await;
        assert_eq!(offered(&mcp, "none"), expected);
    }
}
