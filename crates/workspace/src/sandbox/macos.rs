//! A profile for `sandbox-exec`.
#![cfg_attr(not(target_os = "macos"), allow(dead_code, reason = "compiled elsewhere only to test the profile"))]

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::{Sandbox, Unavailable};
use crate::program::Program;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(deny appleevent-send lsopen job-creation)
(deny signal)
(allow signal (target same-sandbox))
"#;

/// It fails where Cairn itself runs in a sandbox.
pub(super) fn check(_: &Sandbox) -> Result<(), Unavailable> {
    static WORKS: LazyLock<Result<(), Unavailable>> = LazyLock::new(|| {
        let cause = match Command::new(SANDBOX_EXEC).args(arguments(&Sandbox::default())).arg("/usr/bin/true").output()
        {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Unavailable(format!("sandbox-exec does not work here ({cause})")))
    });
    WORKS.clone()
}

pub(crate) fn start<T>(
    sandbox: &Sandbox,
    executable: &Path,
    program: &Program,
    spawn: impl FnOnce(&Path, &Program) -> io::Result<T>,
) -> io::Result<T> {
    let args = arguments(sandbox).into_iter().chain([executable.into()]).chain(program.args.iter().cloned());
    spawn(Path::new(SANDBOX_EXEC), &Program::new(SANDBOX_EXEC, args, &program.directory, &program.environment))
}

/// Paths go in as parameters, so that no name can become part of the profile.
fn arguments(sandbox: &Sandbox) -> Vec<OsString> {
    let (mut profile, mut arguments) = (BASE.to_owned(), Vec::new());
    for (index, path) in sandbox.writable.iter().filter_map(|path| path.canonicalize().ok()).enumerate() {
        profile += &format!("(allow file-write* (subpath (param \"WRITABLE_{index}\")))\n");
        let mut parameter = OsString::from(format!("-DWRITABLE_{index}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    if !sandbox.network {
        profile += "(deny network*)\n";
    }
    for port in &sandbox.closed_ports {
        profile += &format!("(deny network-outbound (remote tcp \"*:{port}\"))\n");
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    #[test]
    fn a_path_never_enters_the_profile() {
        let root = tempfile::tempdir().unwrap();
        let odd = root.path().canonicalize().unwrap().join("a \"quoted\" (name)");
        std::fs::create_dir(&odd).unwrap();
        let writable = vec![root.path().join("missing"), odd.clone()];
        let sandbox = Sandbox { writable, network: true, closed_ports: vec![4096], ..Sandbox::default() };
        let profile = format!(
            "{BASE}(allow file-write* (subpath (param \"WRITABLE_0\")))\n(deny network-outbound (remote tcp \"*:4096\"))\n"
        );
        assert_eq!(arguments(&sandbox), [&format!("-DWRITABLE_0={}", odd.display()), "-p", &profile, "--"]);
    }
}
