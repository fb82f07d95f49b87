use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use cairn_engine::Options;
use cairn_server::{Listen, ListenError, Worker};
use cairn_testkit::World;
use serde_json::json;

use crate::support::{Server, answer, environment};

async fn with_password() -> Server {
    let world = World::empty();
    let environment = environment(&world).with_var("OPENCODE_SERVER_PASSWORD", "sé:cret>>>");
    Server::start_with(environment, world, Listen::default()).await
}

#[tokio::test]
async fn a_password_guards_every_route_of_the_socket_and_none_in_process() {
    let server = with_password().await;
    for path in ["/global/health", "/doc", "/event", "/no-such-route", "/pty/pty_1/connect?ticket=made-up"] {
        let refused = server.request("GET", path).send().await.unwrap();
        assert_eq!(refused.status(), 401, "{path}");
        assert!(refused.headers()["www-authenticate"].to_str().unwrap().starts_with("Basic"));
        assert_eq!(refused.json::<serde_json::Value>().await.unwrap()["name"], "UnauthorizedError");
    }
    let logins = [
        ("opencode", "sé:cret>>>", 200),
        ("cairn", "sé:cret>>>", 200),
        ("other", "sé:cret>>>", 401),
        ("cairn", "sé", 401),
    ];
    for (user, password, status) in logins {
        assert_eq!(answer(server.request("GET", "/path").basic_auth(user, Some(password))).await.0, status, "{user}");
    }
    server.get(&format!("/path?auth_token={}", STANDARD.encode("opencode:sé:cret>>>"))).await;
    assert!(server.worker.client().health().await.unwrap().healthy);
}

#[tokio::test]
async fn a_page_of_a_foreign_origin_has_no_effect() {
    let world = World::empty();
    let listen =
        Listen { cors: vec!["https://App.example/".into(), "http://localhost:5173".into()], ..Listen::default() };
    let server = Server::start_with(environment(&world), world, listen).await;
    let foreign = [
        "https://other.example",
        "null",
        "http://localhost:3000",
        "http://127.0.0.1:1",
        "http://localhost.other.example",
        "http://app.example",
        "https://app.example:8443",
    ];
    for origin in foreign {
        let refused = server.request("POST", "/session").header("origin", origin).send().await.unwrap();
        assert_eq!(refused.status(), 403, "{origin}");
        let preflight = server.request("OPTIONS", "/session").header("origin", origin).send().await.unwrap();
        assert!(!preflight.headers().contains_key("access-control-allow-origin"), "{origin}");
    }
    assert_eq!(server.get("/session").await, json!([]));
    for origin in [&server.url, "http://localhost:5173", "https://app.example"] {
        let served = server.request("POST", "/session").header("origin", origin).send().await.unwrap();
        assert_eq!(served.status(), 200, "{origin}");
        assert_eq!(served.headers()["access-control-allow-origin"], origin);
    }
}

#[tokio::test]
async fn another_site_may_link_to_the_server_but_not_embed_it_or_pick_a_directory() {
    let server = Server::start(World::empty()).await;
    for (path, destination, status) in
        [("/path", "document", 200), ("/path", "image", 403), ("/path?directory=a", "document", 403)]
    {
        for socket_service in ["cross-site", "same-site"] {
            let request = server.request("GET", path).header("sec-fetch-site", socket_service);
            assert_eq!(answer(request.header("sec-fetch-dest", destination)).await.0, status, "{path} {destination}");
        }
    }
}

#[tokio::test]
async fn a_loopback_server_answers_only_to_its_own_names() {
    let server = Server::start(World::empty()).await;
    let hosts = [
        ("LOCALHOST:1", 200),
        ("[::1]:1", 200),
        ("other.example", 403),
        ("127.0.0.1.other.example", 403),
        ("a@localhost", 403),
    ];
    for (host, status) in hosts {
        assert_eq!(answer(server.request("GET", "/path").header("host", host)).await.0, status, "{host}");
    }
}

#[tokio::test]
async fn listening_is_refused_with_the_cause() {
    let server = Server::start(World::empty()).await;
    let worker = Worker::start(environment(&server.world), Options::default()).unwrap();
    let open = Listen { hostname: Some("0.0.0.0".into()), port: Some(0), ..Listen::default() };
    assert!(matches!(worker.listen(open).await, Err(ListenError::NoPassword(_))));

    let taken = Listen { port: server.url.rsplit(':').next().unwrap().parse().ok(), ..Listen::default() };
    assert!(matches!(worker.listen(taken).await, Err(ListenError::Bind { .. })));
    let no_scheme = Listen { port: Some(0), cors: vec!["app.example".into()], ..Listen::default() };
    assert!(matches!(worker.listen(no_scheme).await, Err(ListenError::Origin(_))));
}

#[tokio::test]
async fn a_page_on_another_port_cannot_act_with_a_password_that_the_browser_saved() {
    let server = with_password().await;
    let post = || server.request("POST", "/session").basic_auth("cairn", Some("sé:cret>>>"));
    let post = || post().header("origin", "http://localhost:3000");
    assert_eq!(answer(post().header("content-type", "text/plain").body("{}")).await.0, 403);
    assert_eq!(answer(post().json(&json!({}))).await.0, 200);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn without_a_password_only_the_servers_own_user_is_answered() {
    use std::os::unix::process::CommandExt;

    if !rustix::process::geteuid().is_root() {
        return cairn_testkit::skip("only root can start a program as another user");
    }
    let (open, locked) = (Server::start(World::empty()).await, with_password().await);
    let get = |server: &Server, user, path: &str| {
        let port = server.url.rsplit(':').next().unwrap();
        let request = format!("GET {path} HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n");
        let script = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request}' >&3; cat <&3");
        let output = std::process::Command::new("bash").args(["-c", &script]).uid(user).current_dir("/").output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert!(get(&open, 0, "/path").starts_with("HTTP/1.0 200"));
    let refused = get(&open, 65534, "/path");
    assert!(refused.starts_with("HTTP/1.0 403") && refused.contains("CAIRN_SERVER_PASSWORD"), "{refused}");
    assert!(get(&open, 65534, "/s/unknown").starts_with("HTTP/1.0 404"));
    let path = format!("/path?auth_token={}", STANDARD.encode("opencode:sé:cret>>>"));
    assert!(get(&locked, 65534, &path).starts_with("HTTP/1.0 200"));
}
