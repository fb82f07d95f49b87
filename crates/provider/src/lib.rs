//! Model providers for Cairn: codecs, catalogue and credentials.

mod error;
mod exchange;
mod options;
mod quirks;
mod target;
mod transport;

pub use error::{ErrorKind, ProviderError, retry_delay};
pub use exchange::{Answer, Chunk, Request};
pub use quirks::{EffortField, Quirks, ReasoningReplay};
pub use target::{Abilities, Anonymous, Authorize, Hosting, Limits, Protocol, Target, Timeouts};
pub use transport::{AnswerStream, Transport};
