//! Gives the linker two options on Linux, which make the program start sooner and take less memory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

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
        let script = folder.join("common_functions.ld");
        fs::write(&script, linker_script())?;
        let argument = format!("-T{}", script.display());
        if links_with(&argument, &folder)? {
            println!("cargo::rustc-link-arg-bins={argument}");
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
/// `cargo xtask common-functions` writes the list. If that is out of date, the only effect is more memory in use.
fn linker_script() -> String {
    let listed = include_str!("common_functions.txt").lines().map(|pattern| format!("*(.text.{pattern})\n"));
    // These are the standard library, which has another form of symbol, and the functions that the compiler takes for
    // rarely used. Some of those, such as the ones that set up a static, run at every start.
    let unlisted = "*(.text._R*) *(.text.unlikely.*)";
    format!("SECTIONS {{ .text.common : {{\n{}{unlisted}\n}} }} INSERT BEFORE .text;\n", String::from_iter(listed))
}

/// Tries the argument on an empty program, since the system's linker may be one that reads no scripts, such as mold.
fn links_with(argument: &str, folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_default());
    Ok(rustc.current_dir(folder).args(["empty.rs", &format!("-Clink-arg={argument}")]).output()?.status.success())
}
