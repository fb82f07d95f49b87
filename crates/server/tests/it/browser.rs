use cairn_server::Listen;
use cairn_testkit::World;
use reqwest::redirect::Policy;
use serde_json::json;

use crate::support::{Server, environment};

async fn start(listen: Listen) -> Server {
    let world = World::empty();
    Server::start_with(environment(&world), world, Listen { web: true, ..listen }).await
}

/// The cookie that a visit to `link` is given.
async fn sign_in(link: &str) -> Option<String> {
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().unwrap();
    let response = browser.get(link).send().await.unwrap();
    let (cookie, attributes) = response.headers().get("set-cookie")?.to_str().unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/; HttpOnly; SameSite=Lax");
    assert_eq!(response.headers()["location"], "/web");
    Some(cookie.to_owned())
}

#[tokio::test]
async fn a_token_guards_the_pages_and_the_api() {
    let server = start(Listen::default()).await;
    let links = server.links.as_ref().unwrap();
    let cookie = sign_in(&links.lasting).await.unwrap();
    assert_eq!(sign_in(&links.once).await, Some(cookie.clone()));
    assert_eq!(sign_in(&links.once).await, None);
    assert_eq!(sign_in(&format!("{}x", links.lasting)).await, None);

    let token = links.lasting.split_once('=').unwrap().1;
    for path in ["/", "/web", "/web/live", "/web/search?words=x", "/session"] {
        let status = async |request: reqwest::RequestBuilder| request.send().await.unwrap().status();
        let get = || server.request("GET", path);
        assert_eq!(status(get()).await, 401, "{path}");
        assert_eq!(status(get().header("cookie", format!("{cookie}x"))).await, 401, "{path}");
        assert_eq!(status(get().header("cookie", format!("other=1; {cookie}"))).await, 200, "{path}");
        assert_eq!(status(get().basic_auth("cairn", Some(token))).await, 200, "{path}");
    }
}

#[tokio::test]
async fn the_cookie_counts_only_for_the_servers_own_pages_and_for_links() {
    let server = start(Listen::default()).await;
    let cookie = sign_in(&server.links.as_ref().unwrap().lasting).await.unwrap();
    for (origin, status) in [("http://127.0.0.1:1", 401), ("https://app.example", 403), (&server.url, 200)] {
        let request = server.request("POST", "/web/act").json(&json!({ "do": "create" }));
        let response = request.header("cookie", &cookie).header("origin", origin).send().await.unwrap();
        assert_eq!(response.status(), status, "{origin}");
    }
    assert_eq!(server.worker.client().sessions(&Default::default()).await.unwrap().len(), 1);
    for (path, kind, status) in
        [("/web", "document", 200), ("/web", "image", 401), ("/path?directory=/", "document", 401)]
    {
        let request = server.request("GET", path).header("cookie", &cookie).header("sec-fetch-site", "same-site");
        assert_eq!(request.header("sec-fetch-dest", kind).send().await.unwrap().status(), status, "{path} {kind}");
    }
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
    let session = server.post("/web/act", json!({ "do": "create" })).await["created"].clone();
    for (action, status, cause) in [
        (json!({ "do": "undo", "session": session }), 400, "nothing to undo"),
        (json!({ "do": "send", "session": session, "text": " \n" }), 400, "empty"),
        (json!({ "do": "send", "session": session, "text": "/nothing" }), 400, "no command /nothing"),
        (json!({ "do": "send", "session": session, "text": "/undo twice" }), 400, "takes nothing"),
        (json!({ "do": "create", "text": "/nothing" }), 400, "no command /nothing"),
        (json!({ "do": "create", "text": "/share" }), 400, "no session yet"),
        (json!({ "do": "abort" }), 400, "no session"),
        (json!({ "do": "abort", "session": "ses_unknown" }), 404, "ses_unknown"),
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
