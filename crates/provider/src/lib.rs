//! Model providers for Cairn: codecs, catalogue and credentials.

mod codec;
mod error;
mod exchange;
mod media;
mod options;
mod quirks;
mod repair;
mod target;
mod transport;

pub use codec::{Decoder, Encoded, encode};
pub use error::{ErrorKind, ProviderError, retry_delay};
pub use exchange::{Answer, Chunk, Request};
pub use media::{ImageLimits, MediaError, prepare_attachment};
pub use quirks::{EffortField, Quirks, ReasoningReplay};
pub use target::{Abilities, Anonymous, Authorize, Hosting, Limits, Protocol, Target, Timeouts};
pub use transport::{AnswerStream, Transport, play_back};
