//! The credential chains of AWS and Google, each source played by a file or a server on loopback.

use cairn_provider::{ErrorKind, Target};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::support::{Home, Site, ask, hello, signed_headers};

const GCLOUD_FILE: &str = ".config/gcloud/application_default_credentials.json";

async fn target(home: &Home, provider: &str, options: Value) -> Target {
    let config = json!({"provider": {provider: {"options": options}}});
    home.resolve(config, &format!("{provider}/m")).await.unwrap().target
}

async fn authorization(target: &Target) -> String {
    signed_headers(target).await.unwrap()["authorization"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn keys_in_the_environment_sign_a_request() {
    let server = ScriptedModel::start([Step::says("Hi")]);
    let home = Home::new(&[
        ("AWS_ACCESS_KEY_ID", "FROMENV"),
        ("AWS_SECRET_ACCESS_KEY", "s"),
        ("AWS_SESSION_TOKEN", "t"),
        ("AWS_REGION", "eu-west-1"),
    ]);
    ask(&target(&home, "amazon-bedrock", json!({"baseURL": server.origin()})).await, hello()).await.unwrap();
    let request = server.request(0);
    let signed = request.header("authorization").unwrap();
    assert!(signed.starts_with("AWS4-HMAC-SHA256 Credential=FROMENV/"), "{signed}");
    assert!(signed.contains("/eu-west-1/bedrock/aws4_request"), "{signed}");
    assert_eq!(request.header("x-amz-security-token"), Some("t"));
}

#[tokio::test]
async fn a_profile_gives_keys_and_region() {
    let home = Home::new(&[("AWS_PROFILE", "work")]);
    home.write(".aws/credentials", "[work]\r\naws_access_key_id = FROMFILE\r\naws_secret_access_key = s\r\n");
    home.write("keys.json", json!({"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": "s"}));
    let process = format!("credential_process = cat '{}'", home.env.home().join("keys.json").display());
    home.write(".aws/config", format!("[profile work]\nregion = eu-north-1\n[profile vault]\n{process}\n"));

    let work = target(&home, "amazon-bedrock", json!({})).await;
    assert_eq!(work.base_url, "https://bedrock-runtime.eu-north-1.amazonaws.com");
    assert!(authorization(&work).await.contains("=FROMFILE/"));
    assert!(
        authorization(&target(&home, "amazon-bedrock", json!({"profile": "vault"})).await)
            .await
            .contains("=FROMPROCESS/")
    );
}

#[tokio::test]
async fn a_misspelt_profile_is_not_passed_over_for_a_role() {
    let site = Site::start(&[("PUT /latest/api/token", "session")]).await;
    let mut home = Home::new(&[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &site.origin)]);
    home.env = home.env.clone().with_var("AWS_EC2_METADATA_DISABLED", "false");
    for has_file in [false, true] {
        if has_file {
            home.write(".aws/config", "[profile work]\nregion = eu-west-3\n");
        }
        let error =
            signed_headers(&target(&home, "amazon-bedrock", json!({"profile": "wrok"})).await).await.unwrap_err();
        assert!(error.message.contains("no profile named `wrok`"), "{error}");
    }
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn an_instances_role_is_fetched_once() {
    let keys = json!({
        "Code": "Success", "AccessKeyId": "FROMROLE", "SecretAccessKey": "s", "Token": "t",
        "Expiration": "2099-01-01T00:00:00Z",
    });
    let site = Site::start(&[
        ("PUT /latest/api/token", "session".to_owned()),
        ("GET /latest/meta-data/iam/security-credentials/role", keys.to_string()),
        ("GET /latest/meta-data/iam/security-credentials/", "role".to_owned()),
    ])
    .await;
    let mut home = Home::new(&[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &site.origin)]);
    home.env = home.env.clone().with_var("AWS_EC2_METADATA_DISABLED", "false");
    let target = target(&home, "amazon-bedrock", json!({})).await;
    for _ in 0..2 {
        assert!(authorization(&target).await.contains("=FROMROLE/"));
    }
    assert_eq!(site.visits().len(), 3);
}

#[tokio::test]
async fn a_gcloud_login_gives_project_and_token_and_is_renewed_when_due() {
    for (seconds, fetches) in [(3600, 1), (30, 2)] {
        let site = Site::start(&[("POST /token", json!({"access_token": "fresh", "expires_in": seconds}))]).await;
        let home = Home::new(&[("GOOGLE_CLOUD_LOCATION", "europe-west4")]);
        let login = json!({
            "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "lasting",
            "quota_project_id": "proj", "token_uri": format!("{}/token", site.origin),
        });
        home.write(GCLOUD_FILE, login);
        let target = target(&home, "google-vertex", json!({})).await;
        assert_eq!(
            target.base_url,
            "https://europe-west4-aiplatform.googleapis.com/v1/projects/proj/locations/europe-west4"
        );
        for _ in 0..2 {
            assert_eq!(authorization(&target).await, "Bearer fresh");
        }
        assert_eq!(site.visits().len(), fetches);
        assert!(site.visits()[0].body.contains("lasting"));
    }
}

#[tokio::test]
async fn missing_or_unusable_credentials_say_how_to_get_some() {
    for (provider, file, sign) in [
        ("amazon-bedrock", None, "no AWS credentials were found"),
        ("google-vertex", None, "gcloud auth application-default login"),
        ("google-vertex", Some("{\n\"type\": oops"), "credentials.json:2"),
        ("google-vertex", Some(r#"{"type": "external_account"}"#), "not supported"),
    ] {
        let home = Home::new(&[]);
        file.inspect(|content| home.write(GCLOUD_FILE, content));
        let error = signed_headers(&target(&home, provider, json!({"project": "p"})).await).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Auth);
        assert!(format!("{error} {}", error.hint().unwrap()).contains(sign), "{error}");
    }
}
