//! The store's errors. The message gives the cause, and [`StoreError::hint`] the next step.

use std::io;
use std::path::{Path, PathBuf};

use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use rusqlite::ErrorCode;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("Session {session} was changed by another process: its log does not end just before event {seq}.")]
    Conflict { session: SessionId, seq: Seq },
    #[error("There is no session {0}.")]
    NoSession(SessionId),
    #[error("Session {0} is already there.")]
    Exists(SessionId),
    #[error("There is no archive {}.", .path.display())]
    NoArchive { path: PathBuf },
    #[error("{} already holds another archive of this session.", .path.display())]
    ArchiveExists { path: PathBuf },
    #[error("The archive {} cannot be read: {cause}.", .path.display())]
    BadArchive { path: PathBuf, cause: String },
    #[error("Session {0} is in use.")]
    InUse(SessionId),
    #[error("There is no room to write {}.", .path.display())]
    DiskFull { path: PathBuf },
    #[error("{} is from a newer Cairn: its format is {found}, and this one reads up to {known}.", .path.display())]
    Newer { path: PathBuf, found: usize, known: usize },
    #[error("{} is another program's database.", .path.display())]
    Foreign { path: PathBuf },
    #[error("{} is damaged: {cause}.", .path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("Another process has kept {} locked for too long.", .path.display())]
    Busy { path: PathBuf },
    #[error("{} cannot be repaired while another process has it open.", .path.display())]
    OpenElsewhere { path: PathBuf },
    #[error("Cannot use {}: {cause}.", .path.display())]
    Io { path: PathBuf, cause: String },
    #[error("Cannot store this: {0}.")]
    Invalid(String),
}

impl StoreError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Conflict { .. } => "Try again once the other process has finished.",
            Self::NoSession(_) => "`cairn session list` lists the existing sessions.",
            Self::Exists(_) => "Nothing was stored. To replace the session, delete it first.",
            Self::NoArchive { .. } => "Check the session's id against the files in that folder.",
            Self::ArchiveExists { .. } => "The session was kept. Move that file away and try again.",
            Self::BadArchive { .. } => {
                "Nothing was stored, and the file was kept. `zstd -dc` prints what is left, and `cairn import` reads that."
            }
            Self::InUse(_) => "Wait for its turn to end, or stop it, and try again.",
            Self::DiskFull { .. } => "Free some disk space and try again. What was stored before is intact.",
            Self::Newer { .. } => "Upgrade Cairn, or set CAIRN_DATA_DIR to another folder. The file was not changed.",
            Self::Foreign { .. } => "Move it away, or set CAIRN_DATA_DIR to another folder. The file was not changed.",
            Self::Damaged { .. } => {
                "Run `cairn session verify --repair`. It saves all that can be read, and keeps the damaged file."
            }
            Self::OpenElsewhere { .. } => {
                "Quit every other Cairn, and try again. `cairn ps` lists those that are working."
            }
            Self::Busy { .. } => "Look for a suspended Cairn, or another program that has the file open.",
            Self::Io { .. } => "Check its permissions and its disk, or set CAIRN_DATA_DIR to another folder.",
            Self::Invalid(_) => "Nothing was stored. If this came from a file, check that file.",
        }
    }

    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        let path = path.to_owned();
        if is_out_of_room(error) { Self::DiskFull { path } } else { Self::Io { path, cause: error.to_string() } }
    }
}

fn is_out_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge)
}

impl From<StoreError> for io::Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::DiskFull { .. } => Self::new(io::ErrorKind::StorageFull, error),
            _ => Self::other(error),
        }
    }
}

pub(crate) type DbResult<T> = Result<T, DbError>;

/// An internal error, which becomes a [`StoreError`] once the database's path is added.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DbError {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Damaged(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl DbError {
    /// Whether stored data is wrong, as opposed to a failure that may pass.
    pub(crate) fn is_damage(&self) -> bool {
        match self {
            Self::Sql(error) => matches!(from_sql(error, PathBuf::new()), StoreError::Damaged { .. }),
            other => matches!(other, Self::Damaged(_) | Self::Store(StoreError::Damaged { .. })),
        }
    }

    pub(crate) fn at(self, path: &Path) -> StoreError {
        match self {
            Self::Sql(error) => from_sql(&error, path.to_owned()),
            Self::Io(error) => StoreError::io(path, &error),
            Self::Damaged(cause) => StoreError::Damaged { path: path.to_owned(), cause },
            Self::Store(error) => error,
        }
    }
}

fn from_sql(error: &rusqlite::Error, path: PathBuf) -> StoreError {
    use rusqlite::Error as Sql;

    let cause = error.to_string();
    match error {
        Sql::SqliteFailure(failure, _) => match failure.code {
            ErrorCode::DiskFull => StoreError::DiskFull { path },
            // SQLite reports an exceeded quota, or no room for its shared memory, as a generic failure, so check
            // `errno`.
            ErrorCode::SystemIoFailure | ErrorCode::CannotOpen if is_out_of_room(&io::Error::last_os_error()) => {
                StoreError::DiskFull { path }
            }
            ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => StoreError::Damaged { path, cause },
            // Cairn's statements are fixed, so if SQLite rejects one, the stored schema or a stored JSON value is wrong.
            ErrorCode::Unknown => StoreError::Damaged { path, cause },
            ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => StoreError::Busy { path },
            ErrorCode::TooBig => StoreError::Invalid(cause),
            _ => StoreError::Io { path, cause },
        },
        Sql::SqlInputError { msg, .. } => StoreError::Damaged { path, cause: msg.clone() },
        Sql::ToSqlConversionFailure(_) => StoreError::Invalid(cause),
        Sql::FromSqlConversionFailure(..)
        | Sql::InvalidColumnType(..)
        | Sql::IntegralValueOutOfRange(..)
        | Sql::Utf8Error(..) => StoreError::Damaged { path, cause },
        _ => StoreError::Io { path, cause },
    }
}
