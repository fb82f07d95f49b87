//! Model providers for Cairn: codecs, catalogue and credentials.

mod catalog;
mod codec;
mod credentials;
mod error;
mod exchange;
mod fetch;
mod id_set;
mod json_text;
mod media;
mod options;
mod quirks;
mod registry;
mod repair;
mod sign_in;
mod target;
mod transport;

pub use catalog::{Catalog, CatalogError};
pub use codec::{Decoder, Encoded, RequestCache, encode, encode_with};
pub use credentials::{CredentialKind, Credentials, CredentialsError, Removal, SavedCredential, Tokens};
pub use error::{ErrorKind, ProviderError, retry_delay};
pub use exchange::{Chunk, ProviderRequest, StreamedAnswer};
pub use fetch::FetchError;
pub use media::{ImageLimits, MediaError, prepare_attachment};
pub use quirks::{ChatCaching, EffortField, Quirks, ReasoningReplay};
pub use registry::{Prices, Registry, ResolveError, ResolvedModel};
pub use sign_in::{SignIn, SignInError, SignedIn, finish_renewals, revoke_sign_in};
pub use target::{Abilities, Anonymous, Authorize, Hosting, Limits, Protocol, RequestParts, Target, Timeouts};
pub use transport::search::{SearchAnswer, Source};
pub use transport::{AnswerStream, Transport, play_back};
