//! Logging: to a file of bounded size that all of a user's processes share, or for the hub as JSON on standard error.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

use cairn_render::text::visible;
use cairn_workspace::Environment;
use cairn_workspace::file::{create_private_folder, private_options};
use tracing::Level;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::context::{Context, LogLevel};
use crate::output;

/// A full file is renamed to `cairn.log.1`, replacing the previous one.
const LARGEST_FILE: u64 = 5 << 20;
const LONGEST_ENTRY: usize = 16 << 10;
const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];
/// Masking a shorter value would hit ordinary words.
const SHORTEST_SECRET: usize = 8;

impl From<LogLevel> for Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Debug => Self::DEBUG,
            LogLevel::Info => Self::INFO,
            LogLevel::Warn => Self::WARN,
            LogLevel::Error => Self::ERROR,
        }
    }
}

/// Creates no file until there is something to log.
pub(crate) fn start(context: &Context) {
    let folder = context.environment.dirs().log();
    // Whoever chooses a level expects a log, even from a first command that stores nothing else.
    if context.flags.log_level.is_some()
        && let Err(error) = create_private_folder(&folder)
    {
        output::warn(format!("Cannot log to {}: {error}.", folder.display()));
    }
    let log = file_log(&context.environment, folder, context.flags.print_logs);
    let (context, level) = (context.clone(), OnceLock::new());
    // Log only Cairn's own entries, since those of other crates can quote headers with keys.
    let wanted = filter_fn(move |entry| {
        entry.target().starts_with("cairn") && entry.level() <= level.get_or_init(|| chosen_level(&context))
    });
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::DEBUG).with_writer(log).finish().with(wanted);
    if let Err(error) = tracing::subscriber::set_global_default(subscriber) {
        output::warn(format!("Nothing will be logged: {error}."));
    }
}

/// Logs lines of JSON to standard error, for a service's supervisor to collect. It reads no config.
pub(crate) fn start_json(context: &Context) {
    let lines = tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_max_level(context.flags.log_level.map_or(Level::INFO, Level::from))
        .with_writer(MaskedLog::new(&context.environment, output::eprint));
    let subscriber = lines.finish().with(filter_fn(|entry| entry.target().starts_with("cairn")));
    if let Err(error) = tracing::subscriber::set_global_default(subscriber) {
        output::warn(format!("Nothing will be logged: {error}."));
    }
}

/// Ignores a config that does not load. The command that needs the config reports that.
fn chosen_level(context: &Context) -> Level {
    use cairn_config::LogLevel as Configured;
    let configured = || context.config_with(cairn_config::Trust::Untrusted).ok()?.config.log_level;
    context.flags.log_level.map(Level::from).unwrap_or_else(|| match configured() {
        Some(Configured::Debug) => Level::DEBUG,
        Some(Configured::Info) | None => Level::INFO,
        Some(Configured::Warn) => Level::WARN,
        Some(Configured::Error) => Level::ERROR,
    })
}

/// Passes each entry to `emit` with its secrets masked.
struct MaskedLog<F> {
    /// The values of variables that look secret. They are masked in case a logged output or error quotes one.
    secrets: Vec<String>,
    emit: F,
}

impl<F: Fn(&str)> MaskedLog<F> {
    fn new(environment: &Environment, emit: F) -> Arc<Self> {
        let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.contains(word));
        let variables = environment.vars().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
        let secrets = variables.filter(|(name, value)| is_secret(name) && value.len() >= SHORTEST_SECRET);
        Arc::new(Self { secrets: secrets.map(|(_, value)| value.into()).collect(), emit })
    }
}

/// Each write is one whole entry.
impl<F: Fn(&str)> Write for &MaskedLog<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let entry = String::from_utf8_lossy(bytes).into_owned();
        (self.emit)(&self.secrets.iter().fold(entry, |text, secret| text.replace(secret, "***")));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn file_log(environment: &Environment, folder: PathBuf, also_print: bool) -> Arc<MaskedLog<impl Fn(&str) + use<>>> {
    let warn_once = Once::new();
    MaskedLog::new(environment, move |entry| {
        let kept = &entry[..entry.floor_char_boundary(LONGEST_ENTRY)];
        let entry = visible(kept.trim_end()).replace('\n', "\\n") + "\n";
        if also_print {
            output::eprint(&entry);
        }
        // An entry never creates the data folder, since the user may have just deleted it.
        if folder.parent().is_some_and(Path::exists)
            && let Err(error) = append(&folder, &entry)
        {
            warn_once.call_once(|| output::warn(format!("Cannot log to {}: {error}.", folder.display())));
        }
    })
}

/// Opens the file for each entry, since another process may have rotated it.
fn append(folder: &Path, entry: &str) -> io::Result<()> {
    let path = folder.join("cairn.log");
    let try_open = || private_options().append(true).create(true).open(&path);
    let open = || try_open().or_else(|_| create_private_folder(folder).and_then(|()| try_open()));
    let mut file = open()?;
    if file.metadata()?.len() + entry.len() as u64 > LARGEST_FILE {
        fs::rename(&path, folder.join("cairn.log.1"))?;
        file = open()?;
    }
    file.write_all(entry.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_does_not_create_a_deleted_data_folder_again() {
        let home = tempfile::tempdir().unwrap();
        let data = home.path().join("data");
        let log = file_log(&Environment::new([("USER", "somebody")], "/", "/"), data.join("log"), false);
        // As in a first run, the folder is created after the log has started.
        fs::create_dir(&data).unwrap();
        fs::remove_dir(&data).unwrap();
        (&*log).write_all(b"at exit\n").unwrap();
        assert!(!data.exists());
    }

    #[test]
    fn the_log_masks_secrets_and_keeps_to_two_files_of_bounded_size() {
        let root = tempfile::tempdir().unwrap();
        let environment = Environment::new([("ACME_API_KEY", "sk-very-secret"), ("USER", "somebody")], "/", "/");
        let folder = root.path().join("log");
        let log = file_log(&environment, folder.clone(), false);
        (&*log).write_all(b"somebody sent\nsk-very-secret\n").unwrap();
        assert_eq!(fs::read_to_string(folder.join("cairn.log")).unwrap(), "somebody sent\\n***\n");

        fs::File::create(folder.join("cairn.log")).unwrap().set_len(LARGEST_FILE).unwrap();
        (&*log).write_all("é".repeat(LONGEST_ENTRY).as_bytes()).unwrap();
        let size = |name| fs::metadata(folder.join(name)).unwrap().len();
        assert_eq!((size("cairn.log"), size("cairn.log.1")), (LONGEST_ENTRY as u64 + 1, LARGEST_FILE));
    }
}
