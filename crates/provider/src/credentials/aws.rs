//! AWS's credential chain, and Signature Version 4.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use cairn_workspace::Environment;
use futures_util::future::BoxFuture;
use http::{HeaderName, HeaderValue};

use crate::{Authorize, ErrorKind, ProviderError, RequestParts, Transport, fetch};

/// Long enough for a `credential_process` that asks for a fingerprint.
const CHAIN_TIMEOUT: Duration = Duration::from_secs(30);
const METADATA_TIMEOUT: Duration = Duration::from_secs(1);
/// Credentials are fetched anew this long before they expire, and this often if they never do.
const RENEWAL: Duration = Duration::from_secs(300);
const LARGEST_ANSWER: usize = 1 << 20;
const DEFAULT_PROFILE: &str = "default";
const CONTAINER_VARIABLES: [&str; 2] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
const HINT: &str = "Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY; \
    run `aws sso login` if the profile's session has ended; or save a Bedrock key with `cairn auth login`.";

/// Tries AWS's credential sources in their usual order. The chain is assembled here, rather than by the SDK, so that
/// [`Environment`] decides which sources are tried.
pub(crate) struct AwsChain {
    env: Environment,
    transport: Transport,
    /// The profile named in the config. It takes priority over keys in the environment.
    profile: Option<String>,
    held: tokio::sync::Mutex<Option<(Credentials, SystemTime)>>,
}

impl AwsChain {
    pub(crate) fn new(env: Environment, transport: Transport, profile: Option<String>) -> Self {
        Self { env, transport, profile, held: tokio::sync::Mutex::default() }
    }

    /// Whether the environment points at credentials.
    pub(crate) fn is_set_up(env: &Environment) -> bool {
        let signs = ["AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"];
        signs.iter().chain(&CONTAINER_VARIABLES).any(|name| env.var(name).is_some())
    }

    pub(crate) async fn profile_region(&self) -> Option<String> {
        let provider = ProfileFileRegionProvider::builder().configure(&ProviderConfig::empty());
        let provider = provider.profile_files(self.profile_files()?).profile_name(self.profile_name()).build();
        provider.region().await.map(|region| region.to_string())
    }

    async fn credentials(&self, region: &str) -> Result<Credentials, ProviderError> {
        let mut held = self.held.lock().await;
        if let Some((credentials, _)) = held.as_ref().filter(|(_, renew_at)| SystemTime::now() < *renew_at) {
            return Ok(credentials.clone());
        }
        let failed = |cause: &str| ProviderError::new(ErrorKind::Auth, cause).with_hint(HINT);
        let credentials = match tokio::time::timeout(CHAIN_TIMEOUT, self.load(region, self.transport.client()?)).await {
            Ok(Ok(credentials)) => credentials,
            Ok(Err(CredentialsError::CredentialsNotLoaded(_))) => return Err(failed("no AWS credentials were found")),
            Ok(Err(error)) => return Err(failed(&format!("cannot get AWS credentials: {}", fetch::causes(&error)))),
            Err(_) => return Err(failed("the search for AWS credentials took too long")),
        };
        let renew_at = credentials.expiry().and_then(|expiry| expiry.checked_sub(RENEWAL));
        *held = Some((credentials.clone(), renew_at.unwrap_or_else(|| SystemTime::now() + RENEWAL)));
        Ok(credentials)
    }

    async fn load(&self, region: &str, client: reqwest::Client) -> Result<Credentials, CredentialsError> {
        let var = |name| self.env.var(name).map(str::trim);
        if let (None, Some(id), Some(secret)) = (&self.profile, var("AWS_ACCESS_KEY_ID"), var("AWS_SECRET_ACCESS_KEY"))
        {
            return Ok(Credentials::new(id, secret, var("AWS_SESSION_TOKEN").map(str::to_owned), None, "environment"));
        }
        self.require_named_profile().await?;
        let config = ProviderConfig::empty()
            .with_region(Some(Region::new(region.to_owned())))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_sleep_impl(TokioSleep::new())
            .with_http_client(http_client_fn(move |settings, _| {
                SharedHttpConnector::new(Connector { client: client.clone(), timeout: settings.read_timeout() })
            }));

        let mut sources: Vec<Arc<dyn ProvideCredentials>> = Vec::new();
        if let Some(files) = self.profile_files() {
            let profile = ProfileFileCredentialsProvider::builder().configure(&config).profile_files(files);
            sources.push(Arc::new(profile.profile_name(self.profile_name()).build()));
        }
        if var("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            sources.push(Arc::new(WebIdentityTokenCredentialsProvider::builder().configure(&config).build()));
        }
        if CONTAINER_VARIABLES.iter().any(|name| var(name).is_some()) {
            sources.push(Arc::new(EcsCredentialsProvider::builder().configure(&config).build()));
        }
        if !var("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            sources.push(Arc::new(self.instance_role(&config)?));
        }
        let mut sources = sources.into_iter();
        let first = sources.next().ok_or_else(CredentialsError::not_loaded_no_source)?;
        let chain = CredentialsProviderChain::first_try("first", first);
        sources.fold(chain, |chain, source| chain.or_else("next", source)).provide_credentials().await
    }

    /// Without this check, a misspelt profile would be passed over for a role that belongs to another account.
    async fn require_named_profile(&self) -> Result<(), CredentialsError> {
        let name = self.profile_name();
        if name == DEFAULT_PROFILE {
            return Ok(());
        }
        if let Some(files) = self.profile_files() {
            let profiles = aws_config::profile::load(&Default::default(), &Default::default(), &files, None).await;
            if profiles.map_err(CredentialsError::invalid_configuration)?.get_profile(name).is_some() {
                return Ok(());
            }
        }
        Err(CredentialsError::invalid_configuration(format!("AWS's config files have no profile named `{name}`")))
    }

    fn instance_role(&self, config: &ProviderConfig) -> Result<ImdsCredentialsProvider, CredentialsError> {
        let mut client = imds::Client::builder().configure(config).max_attempts(1).read_timeout(METADATA_TIMEOUT);
        if let Some(endpoint) = self.env.var("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
            client = client.endpoint(endpoint).map_err(CredentialsError::invalid_configuration)?;
        }
        Ok(ImdsCredentialsProvider::builder().configure(config).imds_client(client.build()).build())
    }

    fn profile_name(&self) -> &str {
        self.profile.as_deref().or_else(|| self.env.var("AWS_PROFILE")).unwrap_or(DEFAULT_PROFILE)
    }

    fn profile_files(&self) -> Option<EnvConfigFiles> {
        let places = [
            (EnvConfigFileKind::Config, "AWS_CONFIG_FILE", "~/.aws/config"),
            (EnvConfigFileKind::Credentials, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ];
        let mut files = None;
        for (kind, variable, default) in places {
            let path = self.env.var(variable).unwrap_or(default);
            let path = path.strip_prefix("~/").map_or_else(|| self.env.cwd().join(path), |p| self.env.home().join(p));
            if path.is_file() {
                files = Some(files.unwrap_or_else(EnvConfigFiles::builder).with_file(kind, path));
            }
        }
        files.map(|files| files.build())
    }
}

/// Lets the AWS crates use Cairn's HTTP client, with its proxies and root certificates.
#[derive(Clone, Debug)]
struct Connector {
    client: reqwest::Client,
    timeout: Option<Duration>,
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = self.timeout;
        let response = self.client.execute(request).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut answer =
            http::Response::new(SdkBody::from(cairn_workspace::http::read_body(response, LARGEST_ANSWER).await?));
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        Ok(answer.try_into()?)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connector = self.clone();
        HttpConnectorFuture::new(async move { connector.send(request).await.map_err(ConnectorError::io) })
    }
}

pub(crate) struct SigV4 {
    pub chain: Arc<AwsChain>,
    pub region: String,
    pub service: &'static str,
}

impl SigV4 {
    fn sign(
        &self,
        keys: Credentials,
        RequestParts { method, url, body, headers }: RequestParts,
    ) -> Result<(), BoxError> {
        let identity = keys.into();
        let params = v4::SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?
            .into();
        let signed = headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let request = SignableRequest::new(method.as_str(), url.as_str(), signed, SignableBody::Bytes(body))?;
        let (instructions, _) = sign(request, &params)?.into_parts();
        for (name, value) in instructions.headers() {
            let mut value = HeaderValue::from_str(value)?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name)?, value);
        }
        Ok(())
    }
}

impl Authorize for SigV4 {
    fn authorize<'a>(&'a self, request: RequestParts<'a>) -> BoxFuture<'a, Result<(), ProviderError>> {
        Box::pin(async move {
            let keys = self.chain.credentials(&self.region).await?;
            self.sign(keys, request).map_err(|error| {
                ProviderError::new(ErrorKind::Auth, format!("cannot sign the request: {error}")).with_hint(HINT)
            })
        })
    }
}
