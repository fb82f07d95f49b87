//! Runs the user's external editor. The caller must release the terminal first.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cairn_protocol::text::decode;
use tokio::process::Command;

/// Opens `text` in the editor, and returns it as the user saved it.
pub(super) async fn edit_text(editor: &str, text: &str) -> io::Result<String> {
    let mut file = tempfile::Builder::new().prefix("cairn-prompt-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    if let Err(error) = edit_file(editor, file.path()).await {
        if std::fs::read(file.path()).is_ok_and(|saved| saved != text.as_bytes()) {
            return Err(io::Error::other(format!("{error}. What you saved is in {}", file.keep()?.1.display())));
        }
        return Err(error);
    }
    // Editors may replace the file, so it is read by its name.
    let saved = decode(&std::fs::read(file.path())?).replace("\r\n", "\n");
    Ok(saved.trim_end_matches('\n').to_owned())
}

pub(super) async fn edit_file(editor: &str, path: &Path) -> io::Result<()> {
    let mut shell = Command::new("sh");
    let status =
        shell.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(path).kill_on_drop(true).status().await?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("`{editor}` ended with {status}"))) }
}

/// Writes `NAME.md`, or `NAME-2.md` and so on: an earlier export may have been edited since.
pub(super) fn write_new(directory: &Path, name: &str, text: &str) -> io::Result<PathBuf> {
    const ATTEMPTS: usize = 1000;
    for attempt in 1..=ATTEMPTS {
        let path = directory.join(if attempt == 1 { format!("{name}.md") } else { format!("{name}-{attempt}.md") });
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            file => return file?.write_all(text.as_bytes()).map(|()| path),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
