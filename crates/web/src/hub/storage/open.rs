//! Opens a folder or a bucket as the hub's storage, and checks that it works.

use std::fs;
use std::io;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use cairn_workspace::file::{create_private_folder, make_folder_private};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::sync::Semaphore;
use url::Url;

use super::layout::{FORMAT, MARKER};
use super::{MOST_READERS, Storage};
use crate::hub::error::with_causes;
use crate::hub::{HubError, StorageLocation};

/// Retries are few, because publishers and pages retry too, and should learn of a failure soon.
const RETRIES: usize = 3;
const RETRY_TIME: Duration = Duration::from_secs(10);

impl From<Error> for HubError {
    fn from(error: Error) -> Self {
        Self::Storage(with_causes(&error))
    }
}

impl Storage {
    pub(in crate::hub) async fn open(location: StorageLocation) -> Result<Self, HubError> {
        let (store, folder): (Arc<dyn ObjectStore>, _) = match location {
            StorageLocation::Folder(folder) => {
                make_private(&folder).map_err(|source| HubError::Folder { folder: folder.clone(), source })?;
                (Arc::new(LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true)), Some(folder))
            }
            StorageLocation::Bucket { url, variables } => {
                let prefix = Path::from_url_path(url.path()).map_err(Error::from)?;
                (Arc::new(PrefixStore::new(bucket(&url, &variables)?, prefix)), None)
            }
        };
        mark(&store).await?;
        Ok(Self { store, folder, readers: Semaphore::new(MOST_READERS) })
    }
}

/// Refuses a folder that holds other files, because the hub changes its permissions and deletes from it.
fn make_private(folder: &std::path::Path) -> io::Result<()> {
    create_private_folder(folder)?;
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    // Another replica may be writing the marker just now, under a longer name.
    let is_hubs = names.iter().any(|name| name.as_encoded_bytes().starts_with(MARKER.as_bytes()));
    if !is_hubs && names.iter().any(|name| name != "lost+found") {
        return Err(io::Error::other("it holds other files"));
    }
    make_folder_private(folder)
}

fn bucket(url: &Url, variables: &[(String, String)]) -> Result<Arc<dyn ObjectStore>, HubError> {
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and the alternative needs a large C build")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
    let retry = RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIME, ..RetryConfig::default() };
    macro_rules! build {
        ($builder:ty, $prefix:literal) => {{
            let builder = <$builder>::new().with_url(url.as_str()).with_retry(retry);
            let options = options(variables, $prefix)?.into_iter();
            Arc::new(options.fold(builder, |all, (key, value)| all.with_config(key, value)).build()?)
        }};
    }
    Ok(match url.scheme() {
        "s3" => build!(AmazonS3Builder, "AWS_"),
        "gs" => build!(GoogleCloudStorageBuilder, "GOOGLE_"),
        "az" => build!(MicrosoftAzureBuilder, "AZURE_"),
        other => return Err(HubError::Scheme(other.into())),
    })
}

/// The store's options among `variables`. The prefix keeps common names such as `TOKEN` and `REGION` from matching.
fn options<'a, K: FromStr>(variables: &'a [(String, String)], prefix: &str) -> Result<Vec<(K, &'a str)>, HubError> {
    let own = variables.iter().filter(|(name, _)| name.starts_with(prefix) || name == "IDENTITY_ENDPOINT");
    // A value that was read from a file often ends in a line break.
    let known = own.filter_map(|(name, value)| Some((name, name.to_ascii_lowercase().parse().ok()?, value.trim())));
    let checked = known.filter(|(.., value)| !value.is_empty()).map(|(name, key, value)| match fault(name, value) {
        Some(fault) => Err(HubError::Variable { name: name.clone(), fault }),
        None => Ok((key, value)),
    });
    checked.collect()
}

/// `object_store` panics on a value that it cannot put into an address or a header.
fn fault(name: &str, value: &str) -> Option<&'static str> {
    let is_web_address = || Url::parse(value).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    let is_plain = value.bytes().all(|byte| byte.is_ascii_graphic());
    // Despite its name, this variable is a switch and holds no address.
    if name.contains("ENDPOINT") && name != "AZURE_USE_FABRIC_ENDPOINT" {
        (!is_plain || !is_web_address()).then_some("must be an address that starts with http:// or https://")
    } else if ["KEY_ID", "TOKEN", "REGION", "ACCOUNT_NAME"].iter().any(|ending| name.ends_with(ending)) {
        (!is_plain).then_some("has a space, a line break or a character that is not ASCII")
    } else {
        None
    }
}

/// Creates the marker twice, to check that the store refuses the second write. Replicas rely on that refusal.
async fn mark(store: &Arc<dyn ObjectStore>) -> Result<(), HubError> {
    let marker = Path::from(MARKER);
    let create = async || match store.put_opts(&marker, FORMAT.into(), PutMode::Create.into()).await {
        Ok(_) => Ok(true),
        Err(Error::AlreadyExists { .. }) => Ok(false),
        Err(error) => Err(error),
    };
    if create().await? && create().await? {
        return Err(HubError::Overwrites);
    }
    if store.get(&marker).await?.bytes().await? == FORMAT { Ok(()) } else { Err(HubError::Format) }
}
