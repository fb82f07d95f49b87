//! Where credentials come from, and how each kind goes onto a request.

mod aws;
mod google;
mod key;
mod store;

pub(crate) use aws::{AwsChain, SigV4};
pub(crate) use google::GoogleChain;
pub(crate) use key::{KeyAuth, KeyHeader};
pub(crate) use store::clean_key;
pub use store::{Credentials, CredentialsError, Removal, SavedCredential};
