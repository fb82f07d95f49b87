//! Why a hub does not start.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use super::SHORTEST_TOKEN;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HubError {
    #[error("the hub needs a token of at least {SHORTEST_TOKEN} ASCII characters, without spaces")]
    Token,
    #[error("the public URL must be http or https and a host, with no path, query or user")]
    PublicUrl,
    #[error("cannot keep shares in {}: {source}", folder.display())]
    Folder { folder: PathBuf, source: io::Error },
    #[error("`{0}://` is no kind of storage")]
    Scheme(String),
    #[error("the variable {name} {fault}")]
    Variable { name: String, fault: &'static str },
    #[error("cannot use the storage: {0}")]
    Storage(String),
    #[error("the storage ignores conditional writes, so one replica could overwrite another's chunk")]
    Overwrites,
    #[error("the storage is in a format that this version does not know")]
    Format,
    #[error("the sign-on provider's address must be an https URL, unless it is on this machine")]
    Issuer,
    #[error("`{0}` is not the domain of an e-mail address")]
    Domain(String),
    #[error("cannot use the sign-on provider: {0}")]
    Provider(String),
}

impl HubError {
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Token => "Set CAIRN_HUB_TOKEN, here and for those who publish. `openssl rand -hex 32` makes one.",
            Self::PublicUrl => "Give --public-url an address such as https://share.example.com.",
            Self::Folder { .. } => "Name a folder of your own with --storage.",
            Self::Scheme(_) => "Give --storage a folder, or a URL that starts with s3://, gs:// or az://.",
            Self::Variable { .. } => "Correct its value, or unset it.",
            Self::Storage(_) => {
                "Check that the bucket exists, and its AWS_, GOOGLE_ or AZURE_ variables. \
                 A plain http endpoint needs AWS_ALLOW_HTTP=true or AZURE_ALLOW_HTTP=true."
            }
            Self::Overwrites => "Use a version of the storage server that honours `If-None-Match: *`.",
            Self::Format => "Upgrade Cairn, or give the hub a place of its own with --storage.",
            Self::Issuer | Self::Provider(_) => {
                "Give --oidc-issuer exactly the `issuer` of the provider's /.well-known/openid-configuration."
            }
            Self::Domain(_) => "Give --oidc-domain a name such as example.com.",
        };
        Some(hint.to_owned())
    }
}

/// The error's message, followed by each cause that it does not already include.
pub(super) fn with_causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| Error::source(*cause)).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
