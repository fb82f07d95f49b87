//! Finds a repository and its current branch by reading files, without starting git.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// A working tree and the folders in which git keeps its data. All paths are canonical.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
}

impl Repository {
    /// The innermost working tree that holds `directory`.
    pub fn discover(directory: &Path) -> Option<Self> {
        directory.canonicalize().ok()?.ancestors().find_map(Self::at)
    }

    fn at(root: &Path) -> Option<Self> {
        let marker = root.join(".git");
        let git_dir = if marker.is_dir() {
            marker
        } else {
            root.join(OsStr::from_bytes(first_line(&marker)?.strip_prefix(b"gitdir: ")?))
        };
        let git_dir = git_dir.canonicalize().ok()?;
        let common_dir = match first_line(&git_dir.join("commondir")) {
            Some(path) => git_dir.join(OsStr::from_bytes(&path)).canonicalize().ok()?,
            None => git_dir.clone(),
        };
        let valid = git_dir.join("HEAD").symlink_metadata().is_ok() && common_dir.join("objects").is_dir();
        valid.then(|| Self { root: root.to_owned(), git_dir, common_dir })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Holds this working tree's `HEAD` and index.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// Holds the objects and branches, which linked working trees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The branch that is checked out. There is none when `HEAD` is detached, or is kept in a reftable.
    pub fn branch(&self) -> Option<String> {
        let head = first_line(&self.git_dir.join("HEAD"))?;
        let name = head.strip_prefix(b"ref:")?.trim_ascii().strip_prefix(b"refs/heads/")?;
        (name != b".invalid").then(|| String::from_utf8_lossy(name).into_owned())
    }

    /// The git command that has stopped halfway and waits to be continued or aborted, such as `rebase`.
    pub fn unfinished_command(&self) -> Option<&'static str> {
        const MARKERS: [(&str, &str); 7] = [
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
            ("rebase-merge", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("BISECT_LOG", "bisect"),
        ];
        MARKERS.into_iter().find(|(marker, _)| self.git_dir.join(marker).exists()).map(|(_, command)| command)
    }

    /// Whether it tracks fewer than about 10,000 files, judging by the size of its index.
    pub fn is_small(&self) -> bool {
        fs::metadata(self.git_dir.join("index")).map_or(0, |index| index.len()) <= 1 << 20
    }

    /// A key for this clone that survives a rename of its folder, and that its linked working trees share.
    ///
    /// The creation time distinguishes a new clone from a deleted one whose inode it reuses, where the file system
    /// records that time.
    pub fn identity(&self) -> io::Result<String> {
        let folder = fs::metadata(&self.common_dir)?;
        let born = folder.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Ok(format!("{:x}-{:x}-{:x}", folder.dev(), folder.ino(), born.as_nanos()))
    }
}

fn first_line(path: &Path) -> Option<Vec<u8>> {
    // Opening a named pipe would block.
    if !path.is_file() {
        return None;
    }
    let mut content = Vec::new();
    File::open(path).ok()?.take(8192).read_to_end(&mut content).ok()?;
    content.split(|byte| matches!(byte, b'\n' | b'\r')).next().map(<[u8]>::to_vec)
}
