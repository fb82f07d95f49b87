use cairn_client::{Client, Error, Http};
use cairn_protocol::ListSessions;

use crate::server::{Canned, answer};

#[tokio::test]
async fn a_request_carries_prefix_directory_query_and_password() {
    let server = Canned::start(vec![answer(200, "application/json", "[]")]);
    let http = Http::new(&format!("http://me:p%40ss@{}/under/", server.address)).unwrap();
    let filter = ListSessions { search: Some("a&b=c+d".into()), limit: Some(2), ..ListSessions::default() };
    assert_eq!(Client::new(http).in_directory("/é 100%").sessions(&filter).await.unwrap(), []);
    let head = server.head();
    let line = "GET /under/session?directory=%2F%C3%A9%20100%25&search=a%26b%3Dc%2Bd&limit=2 HTTP/1.1";
    assert_eq!(head.lines().next(), Some(line));
    assert!(head.contains("authorization: Basic bWU6cEBzcw=="), "{head}");
}

#[tokio::test]
async fn each_failure_has_its_own_cause() {
    let server = Canned::start(vec![
        answer(404, "application/json", r#"{"name":"NotFoundError","data":{"message":"Gone.\nHint: Look."}}"#),
        answer(409, "application/json", r#"{"_tag":"SessionBusyError","message":"Busy."}"#),
        answer(401, "text/plain", ""),
        answer(502, "text/html", "<h1>Bad gateway</h1>"),
        answer(200, "text/html", "<h1>Welcome</h1>"),
    ]);
    let client = server.client();
    let gone = client.health().await.unwrap_err();
    assert_eq!((gone.to_string().as_str(), gone.hint(), gone.is_not_found()), ("Gone.", Some("Look."), true));
    assert!(client.health().await.unwrap_err().is_busy());
    assert!(matches!(client.health().await, Err(Error::Unauthorized)));
    assert!(client.health().await.unwrap_err().to_string().contains("502 Bad Gateway"));
    assert!(matches!(client.health().await, Err(Error::Answer { .. })));
}

#[tokio::test]
async fn a_closed_port_is_named_without_the_password() {
    // Bound and not listening, so that nothing else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let client = Client::new(Http::new(&format!("http://me:hunter2@{address}")).unwrap());
    let said = client.health().await.unwrap_err().to_string();
    assert!(said.starts_with(&format!("Cannot reach the server at http://{address}:")), "{said}");
    assert!(!said.contains("hunter2"));
}

#[test]
fn an_address_must_be_http() {
    for address in ["", "ftp://host", "http://", "file:///tmp"] {
        assert!(matches!(Http::new(address), Err(Error::Address(_))), "{address}");
    }
}
