//! The Unix sockets at which one user's Cairn processes reach each other.
//!
//! They lie in a private folder beside a key file. A connection counts only if it comes from the same user and begins
//! with that key, which no sandboxed command can read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
pub use tokio::net::UnixStream as LocalStream;

use crate::changes::stable_stamp;
use crate::file::{create_private_folder, if_found};

const KEY_FILE: &str = "key";
const KEY_BYTES: usize = 32;
const SUFFIX: &str = ".sock";
/// The longest path that fits in a socket's address on every system.
const LONGEST_ADDRESS: usize = 103;
const GREETING_TIME: Duration = Duration::from_secs(2);

pub struct SocketFolder {
    path: PathBuf,
    handle: File,
    key: blake3::Hash,
    /// The latest listing, with the folder's stamp before it.
    listed: Mutex<(Option<u64>, Vec<String>)>,
}

/// Dropping it removes the socket.
pub struct LocalListener {
    listener: UnixListener,
    path: PathBuf,
    pub name: String,
}

impl SocketFolder {
    /// Creates the folder and its key if need be.
    pub fn open(path: &Path) -> io::Result<Self> {
        create_private_folder(path)?;
        let key_file = path.join(KEY_FILE);
        let read = || Ok::<_, io::Error>(if_found(fs::read(&key_file))?.map(|key| blake3::hash(&key)));
        let key = match read()? {
            Some(key) => key,
            None => {
                create_key(&key_file, path)?;
                read()?.ok_or(io::ErrorKind::NotFound)?
            }
        };
        Ok(Self { path: path.to_owned(), handle: File::open(path)?, key, listed: Mutex::default() })
    }

    /// Needs a Tokio runtime.
    pub fn listen(&self) -> io::Result<LocalListener> {
        let id = format!("{}-{:04x}", std::process::id(), getrandom::u32().map_err(random_error)? as u16);
        let listener = UnixListener::bind(self.address(&id))?;
        // It gets its name only now that it listens, since a socket that refuses a connection is removed.
        let name = format!("{id}{SUFFIX}");
        let path = self.path.join(&name);
        fs::rename(self.path.join(id), &path)?;
        Ok(LocalListener { listener, path, name })
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let (stamp, mut listed) = (stable_stamp(&self.path), self.listed.lock());
        if stamp.is_none() || stamp != listed.0 {
            let names = fs::read_dir(&self.path)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            *listed = (stamp, names.filter(|name| name.ends_with(SUFFIX)).collect());
        }
        Ok(listed.1.clone())
    }

    /// Connects, and says what for with the byte `purpose`. `None` if the socket's process has ended.
    pub async fn connect(&self, name: &str, purpose: u8) -> io::Result<Option<LocalStream>> {
        if !name.ends_with(SUFFIX) || name.contains('/') {
            return Ok(None);
        }
        let mut stream = match if_found(LocalStream::connect(self.address(name)).await) {
            Ok(Some(stream)) => stream,
            Ok(None) => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                return if_found(fs::remove_file(self.path.join(name))).map(|_| None);
            }
            Err(error) => return Err(error),
        };
        check_user(&stream)?;
        stream.write_all(&[&self.key.as_bytes()[..], &[purpose]].concat()).await?;
        Ok(Some(stream))
    }

    /// Checks an accepted connection, and returns its purpose.
    pub async fn admit(&self, stream: &mut LocalStream) -> io::Result<u8> {
        check_user(stream)?;
        let mut greeting = [0; KEY_BYTES + 1];
        tokio::time::timeout(GREETING_TIME, stream.read_exact(&mut greeting)).await??;
        // Hashes are compared in constant time.
        if self.key == greeting[..KEY_BYTES] {
            Ok(greeting[KEY_BYTES])
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }

    /// On Linux, a path that is too long for an address is reached through the open folder.
    fn address(&self, name: &str) -> PathBuf {
        match self.path.join(name) {
            path if path.as_os_str().len() <= LONGEST_ADDRESS || !cfg!(target_os = "linux") => path,
            _ => format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into(),
        }
    }
}

/// If several processes do this at once, the first one's key stays.
fn create_key(file: &Path, folder: &Path) -> io::Result<()> {
    let mut key = [0; KEY_BYTES];
    getrandom::fill(&mut key).map_err(random_error)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&key)?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(file) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn random_error(error: getrandom::Error) -> io::Error {
    io::Error::other(error.to_string())
}

fn check_user(stream: &LocalStream) -> io::Result<()> {
    let is_same = stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw();
    if is_same { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

impl LocalListener {
    pub async fn accept(&self) -> io::Result<LocalStream> {
        Ok(self.listener.accept().await?.0)
    }
}

impl Drop for LocalListener {
    fn drop(&mut self) {
        if let Err(error) = if_found(fs::remove_file(&self.path)) {
            tracing::warn!(%error, "cannot remove this process's socket");
        }
    }
}
