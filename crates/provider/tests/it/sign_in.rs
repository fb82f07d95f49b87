//! Signing in with ChatGPT and OpenRouter, against the strict mocks.

mod foreign;
mod plan;
mod renewal;

use cairn_provider::{Credentials, ProviderError, Registry, SignIn, SignInError, SignedIn, StreamedAnswer};
use cairn_testkit::{Accounts, ScriptedModel, Step, visit};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Home, ask, hello};

const MODEL: &str = "openai/gpt-plan";

struct User {
    home: Home,
    model: ScriptedModel,
}

impl User {
    /// Has a paid key in the environment, which a sign-in must keep from being used.
    fn of(model: ScriptedModel) -> Self {
        let origin = model.origin();
        let vars =
            [("CAIRN_SIGN_IN_URL", &*origin), ("CAIRN_DISABLE_MODELS_FETCH", "1"), ("OPENAI_API_KEY", "sk-paid")];
        let home = Home::new(&[&vars[..], &[("OPENAI_BASE_URL", &model.url())]].concat());
        Self { home, model }
    }

    fn new() -> Self {
        Self::of(ScriptedModel::with(|_| Step::says("Hi")))
    }

    async fn signed_in(self) -> Self {
        self.sign_in("openai").await.unwrap();
        self
    }

    async fn begin(&self, provider: &str) -> SignIn {
        self.home.registry(json!({})).begin_sign_in(provider, Registry::IN_BROWSER).await.unwrap()
    }

    async fn sign_in(&self, provider: &str) -> Result<SignedIn, SignInError> {
        let sign_in = self.begin(provider).await;
        assert_eq!(open(approve(&sign_in)).await, 200);
        sign_in.outcome().await
    }

    async fn ask(&self) -> Result<StreamedAnswer, ProviderError> {
        ask(&self.home.resolve(json!({}), MODEL).await.unwrap().target, hello()).await
    }

    fn saved(&self) -> Value {
        let bytes = std::fs::read(Credentials::new(&self.home.env).file()).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn change_saved(&self, field: &str, value: Value) {
        let mut saved = self.saved();
        saved["openai"][field] = value;
        self.home.write(Credentials::new(&self.home.env).file(), saved);
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.model.accounts().violations, [""; 0]);
        }
    }
}

/// Opens the sign-in page, and returns the address that it redirects to.
fn approve(sign_in: &SignIn) -> String {
    let (status, address) = visit(&sign_in.authorization().url);
    assert_eq!(status, 302, "{address}");
    address
}

async fn open(address: String) -> u16 {
    tokio::task::spawn_blocking(move || visit(&address).0).await.unwrap()
}

#[tokio::test]
async fn chatgpt_registers_once_and_keeps_its_host_id() {
    let user = User::new();
    assert_eq!(user.sign_in("openai").await.unwrap().account.as_deref(), Some("user@example.com"));
    user.sign_in("openai").await.unwrap();
    assert_eq!(user.model.accounts().clients, [user.saved()["openai"]["clientId"].as_str().unwrap()]);

    Credentials::new(&user.home.env).remove("openai").unwrap();
    user.sign_in("openai").await.unwrap();
    let accounts = user.model.accounts();
    assert_eq!(accounts.clients.len(), 2, "after a logout, another account can sign in");
    assert_eq!(accounts.host_ids, [&accounts.host_ids[0]; 3].map(String::clone));
}

#[tokio::test]
async fn openrouter_gives_a_key() {
    let user = User::new();
    user.sign_in("openrouter").await.unwrap();
    assert_eq!(user.saved(), json!({"openrouter": {"type": "api", "key": Accounts::OPENROUTER_KEY}}));
}

#[tokio::test]
async fn the_real_sites_are_the_default() {
    let registry = Home::new(&[]).registry(json!({}));
    let mut pages = Vec::new();
    // Beginning a sign-in sends nothing.
    for provider in ["openai", "openrouter"] {
        let sign_in = registry.begin_sign_in(provider, Registry::BY_PASTING).await.unwrap();
        pages.push(sign_in.authorization().url.split('?').next().unwrap().to_owned());
    }
    assert_eq!(pages, ["https://auth.openai.com/api/accounts/authorize", "https://openrouter.ai/auth"]);
}

#[tokio::test]
async fn a_sign_in_that_is_not_offered_is_refused() {
    let home = Home::new(&[]);
    let begin = async |config, provider, method| home.registry(config).begin_sign_in(provider, method).await.err();
    assert!(matches!(begin(json!({}), "anthropic", 0).await, Some(SignInError::NotOffered(_))));
    for (config, provider, cause) in [
        (json!({"disabled_providers": ["openai"]}), "openai", "turned off by `disabled_providers`"),
        (json!({"enabled_providers": ["groq"]}), "openai", "turned off by `enabled_providers`"),
        (json!({}), "opnai", "unknown provider"),
        (json!({}), "github-copilot", "does not offer that sign-in"),
    ] {
        let error = begin(config, provider, 0).await.unwrap();
        assert!(error.to_string().contains(cause) && !error.hint().unwrap().contains("works for openai"), "{error}");
    }
    assert!(matches!(begin(json!({}), "openai", 2).await, Some(SignInError::NoSuchMethod { .. })));
    let elsewhere = Home::new(&[("CAIRN_SIGN_IN_URL", "http://sign-in.invalid")]);
    assert!(matches!(elsewhere.registry(json!({})).begin_sign_in("openai", 0).await, Err(SignInError::BadTestServer)));
}

#[tokio::test]
async fn only_the_redirect_of_this_sign_in_is_taken() {
    for provider in ["openai", "openrouter"] {
        let user = User::new();
        let (earlier, sign_in) = (user.begin(provider).await, user.begin(provider).await);
        let address = approve(&sign_in);
        let mut foreign = Url::parse(&approve(&earlier)).unwrap();
        foreign.set_port(Url::parse(&address).unwrap().port()).unwrap();
        let without_query = address.split('?').next().unwrap().to_owned();
        for wrong in [foreign.to_string(), without_query, foreign.join("/?error=access_denied").unwrap().to_string()] {
            assert!(matches!(sign_in.paste(&wrong), Err(SignInError::WrongAddress)), "{wrong}");
            assert_eq!(open(wrong).await, 400);
        }
        for wrong in ["", "code", "http://", &sign_in.authorization().url] {
            assert!(matches!(sign_in.paste(wrong), Err(SignInError::WrongAddress)), "{wrong}");
        }
        let (start, rest) = address.trim_start_matches("http://").split_at(30);
        sign_in.paste(&format!(" {start}\r\n{rest}\n")).unwrap();
        sign_in.outcome().await.unwrap();
    }
}

#[tokio::test]
async fn a_failed_sign_in_says_why_and_keeps_the_saved_key() {
    let other_nonce = "e30.eyJhdWQiOiJvYWlhcHBfMDAwMDAwMDEiLCJub25jZSI6Im90aGVyIn0.x";
    let cases = [
        (json!({"scope": "openid email"}), None, "did not allow Cairn to use its plan"),
        (json!({"refresh_token": null}), None, "no refresh token"),
        (json!({"id_token": null}), None, "no ID token"),
        (json!({"id_token": other_nonce}), None, "another sign-in"),
        (json!({"access_token": 7}), None, "not a set of tokens"),
        (Value::Null, Some((400, json!({"error": "invalid_grant"}))), "did not accept"),
        (Value::Null, Some((503, json!({"error": {"message": "Down\u{1b}[2J"}}))), "answered 503: Down [2J"),
        (Value::Null, None, "declined: access_denied"),
    ];
    for (fields, outage, cause) in cases {
        let user = User::new();
        let before = json!({"openai": {"type": "api", "key": "k"}});
        user.home.write(Credentials::new(&user.home.env).file(), &before);
        user.model.accounts().declines = fields.is_null() && outage.is_none();
        user.model.accounts().token_fields = fields;
        user.model.accounts().outage = outage;
        let error = user.sign_in("openai").await.unwrap_err();
        assert!(error.to_string().contains(cause) && error.hint().is_some(), "{error}");
        assert_eq!(user.saved(), before);
    }
}

#[tokio::test]
async fn a_cancelled_sign_in_saves_nothing() {
    let user = User::new();
    let sign_in = user.begin("openrouter").await;
    let address = approve(&sign_in);
    sign_in.cancel();
    assert!(matches!(sign_in.outcome().await, Err(SignInError::Cancelled)));
    sign_in.paste(&address).unwrap();
    assert!(matches!(sign_in.outcome().await, Err(SignInError::Cancelled)));
    assert_eq!(user.saved(), Value::Null);
}

#[tokio::test]
async fn the_user_is_told_of_a_config_that_defeats_the_sign_in() {
    let user = User::new();
    for (options, word) in [(json!({"apiKey": "k"}), "`apiKey`"), (json!({"baseURL": "http://127.0.0.2"}), "`baseURL`")]
    {
        let registry = user.home.registry(json!({"provider": {"openai": {"options": options}}}));
        assert!(registry.begin_sign_in("openai", 0).await.unwrap().authorization().instructions.contains(word));
    }
    assert!(!user.begin("openai").await.authorization().instructions.contains('`'));
}
