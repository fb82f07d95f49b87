//! Gives the linker options on Linux, which make the program start sooner and take less memory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The symbols of the functions that ordinary use runs, starting with those that every start needs.
/// `cargo xtask common-functions` writes the list. If that is out of date, the only effect is more memory in use.
const COMMON_FUNCTIONS: &str = include_str!("common_functions.txt");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=common_functions.txt");
    // Another linker may come with another glibc, or refuse the options.
    let has_other_linker = env::var_os("RUSTC_LINKER").is_some()
        || env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("fuse-ld") || flags.contains("linker"));
    let Some(glibc) = glibc_version().filter(|_| env::var("HOST") == env::var("TARGET") && !has_other_linker) else {
        return Ok(());
    };
    // The table of relocations is read at each start, and is about 50 times smaller when it is packed.
    if glibc >= (2, 36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // The script adds some 15 seconds to the link.
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
        let (script, order) = (folder.join("common_functions.ld"), folder.join("common_functions.txt"));
        fs::write(&script, linker_script())?;
        fs::write(&order, COMMON_FUNCTIONS)?;
        let by_name = vec![format!("-T{}", script.display())];
        let by_symbol = ["-Xlinker".to_owned(), format!("--symbol-ordering-file={}", order.display())];
        let by_symbol = [&by_symbol[..], &["-Wl,--no-warn-symbol-ordering".to_owned()]].concat();
        for arguments in [by_name, by_symbol] {
            if links_with(&arguments, &folder)? {
                arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
            }
        }
    }
    Ok(())
}

fn glibc_version() -> Option<(u32, u32)> {
    env::var("CARGO_CFG_TARGET_ENV").ok().filter(|name| name == "gnu")?;
    let output = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = output.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Places the functions that ordinary use runs next to each other. The system maps code in blocks of 64 KB or more, so
/// scattered functions would bring nearly all of the program into memory.
///
/// A symbol ends with a hash, which changes with the version of the compiler and of the crates. The script leaves it
/// out, so it stays valid, but it also matches the instances of a generic function that never run. Where the hashes
/// still match, LLD then moves exactly the listed functions to the start.
fn linker_script() -> String {
    let pattern = |symbol: &str| match symbol.rsplit_once("17h") {
        // These have their type in their name, and would be a quarter of the patterns.
        _ if symbol.contains("drop_in_place") => ".text._ZN4core3ptr*drop_in_place*\n".to_owned(),
        Some((name, _hash)) => format!(".text.{name}17h*\n"),
        None => format!(".text.{symbol}\n"),
    };
    let listed: BTreeSet<_> =
        COMMON_FUNCTIONS.lines().filter(|symbol| symbol.starts_with("_ZN")).map(pattern).collect();
    // These are the standard library, which has another form of symbol, and the functions that the compiler takes for
    // rarely used. Some of those, such as the ones that set up a static, run at every start.
    let others = ".text._R* .text.unlikely.*";
    format!("SECTIONS {{ .text.common : {{ *(\n{}{others}\n) }} }} INSERT BEFORE .text;\n", String::from_iter(listed))
}

/// Tries the arguments on an empty program, since not every linker takes them. For example, mold reads no scripts.
fn links_with(arguments: &[String], folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_default());
    let options = arguments.iter().map(|argument| format!("-Clink-arg={argument}"));
    Ok(rustc.current_dir(folder).arg("empty.rs").args(options).output()?.status.success())
}
