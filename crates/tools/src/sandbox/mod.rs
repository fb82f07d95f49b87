//! What a shell command may do in the sandbox, and what the user is asked before it may do more.
//!
//! `decide` finds whether a command is confined. `reach` lists the folders that the system opens and closes to it, and
//! `guard` judges single paths inside those while it runs.

mod baseline;
mod confined;
mod decide;
mod guard;
mod protected;
mod reach;
mod secrets;

use std::path::{Path, PathBuf};

pub(crate) use confined::{Confined, Opened};
pub(crate) use decide::{Request, decide};
pub(crate) use protected::Protected;
pub(crate) use secrets::Keys;

use crate::SandboxMode;

/// The permission to reach a path or a variable that the sandbox closes.
const PERMISSION: &str = "sandbox";

/// A path that cannot be resolved cannot be reached either.
fn real(path: PathBuf) -> PathBuf {
    cairn_workspace::path::real(&path).unwrap_or(path)
}

fn is_under(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| is_within(path, folder))
}

/// [`Path::starts_with`] for real paths. It is many times as fast, and a stopped command waits for hundreds of these.
fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
    let rest = path.strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder));
    rest.is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/'))
}
