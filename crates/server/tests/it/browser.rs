use cairn_server::Listen;
use cairn_testkit::World;
use serde_json::json;

use crate::support::{Server, environment};

async fn start(listen: Listen) -> Server {
    let world = World::empty();
    Server::start_with(environment(&world), world, Listen { web: true, ..listen }).await
}

/// The token that the page at `link` is given. No answer on the way sets a cookie, which other ports would be sent.
async fn sign_in(server: &Server, link: &str) -> Option<String> {
    let path = link.strip_prefix(&server.url).unwrap();
    let page = server.request("GET", path).send().await.unwrap();
    let answer = server.request("POST", path).send().await.unwrap();
    assert!([&page, &answer].iter().all(|response| !response.headers().contains_key("set-cookie")));
    Some(answer.error_for_status().ok()?.text().await.unwrap())
}

#[tokio::test]
async fn a_token_guards_the_pages_and_the_api() {
    let server = start(Listen::default()).await;
    let links = server.links.as_ref().unwrap();
    let token = sign_in(&server, &links.lasting).await.unwrap();
    assert_eq!(sign_in(&server, &links.once).await, Some(token.clone()));
    assert_eq!(sign_in(&server, &links.once).await, None);
    assert_eq!(sign_in(&server, &format!("{}x", links.lasting)).await, None);

    for path in ["/web", "/web/live", "/web/search?words=x", "/session"] {
        let status = async |request: reqwest::RequestBuilder| request.send().await.unwrap().status();
        let get = || server.request("GET", path);
        assert_eq!(status(get()).await, 401, "{path}");
        assert_eq!(status(get().bearer_auth(format!("{token}x"))).await, 401, "{path}");
        assert_eq!(status(get().bearer_auth(&token)).await, 200, "{path}");
        assert_eq!(status(get().basic_auth("cairn", Some(&token))).await, 200, "{path}");
    }

    let page = server.request("GET", "/web").send().await.unwrap();
    assert!(page.text().await.unwrap().contains("This browser is not signed in"));
    let refused = server.request("GET", "/session").send().await.unwrap();
    assert!(!refused.headers().contains_key("www-authenticate"));
    let error: serde_json::Value = refused.json().await.unwrap();
    assert!(error["data"]["message"].as_str().unwrap().starts_with("The token is missing"), "{error}");
}

#[tokio::test]
async fn only_the_servers_own_pages_may_act() {
    let server = start(Listen::default()).await;
    let token = sign_in(&server, &server.links.as_ref().unwrap().lasting).await.unwrap();
    for (origin, status) in [("http://127.0.0.1:1", 403), ("https://app.example", 403), (&server.url, 200)] {
        let request = server.request("POST", "/web/act").json(&json!({ "do": "send", "text": "!true" }));
        let response = request.bearer_auth(&token).header("origin", origin).send().await.unwrap();
        assert_eq!(response.status(), status, "{origin}");
    }
    assert_eq!(server.worker.client().sessions(&Default::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_password_takes_the_place_of_the_token_and_a_plain_server_has_no_client() {
    let server = start(Listen { password: Some("sesame".into()), ..Listen::default() }).await;
    assert_eq!(server.links.as_ref().unwrap().lasting, format!("{}/", server.url));
    assert!(server.request("GET", "/web").send().await.unwrap().headers().contains_key("www-authenticate"));

    let plain = Server::start(World::empty()).await;
    assert_eq!(plain.request("GET", "/web").send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn what_the_client_cannot_do_is_refused_with_its_cause() {
    let server = start(Listen { no_auth: true, ..Listen::default() }).await;
    let session = server.post("/session", json!({})).await["id"].clone();
    for (action, status, cause) in [
        (json!({ "do": "undo", "session": session }), 400, "nothing to undo"),
        (json!({ "do": "send", "session": session, "text": " \n" }), 400, "empty"),
        (json!({ "do": "send", "session": session, "text": "/nothing" }), 400, "no command /nothing"),
        (json!({ "do": "send", "session": session, "text": "/undo twice" }), 400, "takes no arguments"),
        (json!({ "do": "send", "text": "/nothing" }), 400, "no command /nothing"),
        (json!({ "do": "send", "text": "/share" }), 400, "no session yet"),
        (json!({ "do": "send", "text": "Hello", "agent": "nobody" }), 400, "nobody"),
        (json!({ "do": "stop" }), 400, "no session"),
        (json!({ "do": "stop", "session": "ses_unknown" }), 404, "ses_unknown"),
        (json!({ "do": "dance" }), 422, "dance"),
    ] {
        let response = server.request("POST", "/web/act").json(&action).send().await.unwrap();
        assert_eq!(response.status(), status, "{action}");
        assert!(response.text().await.unwrap().contains(cause), "{action}");
    }
    assert_eq!(server.get("/session").await.as_array().unwrap().len(), 1);
    for path in ["/web/session/nonsense", "/web/session/ses_unknown", "/web/session/ses_unknown/replay"] {
        assert_eq!(server.request("GET", path).send().await.unwrap().status(), 404, "{path}");
    }
}
