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
pub(crate) use secrets::need_to_read;

use crate::SandboxMode;

/// The permission to reach a path or a variable that the sandbox closes.
const PERMISSION: &str = "sandbox";

/// A path that cannot be resolved cannot be reached either.
fn real(path: PathBuf) -> PathBuf {
    cairn_workspace::path::real(&path).unwrap_or(path)
}

fn is_under(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
