//! Has the linker pack the program's table of relocations, which is read at each start. That makes it about 50 times smaller.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The packed form needs glibc 2.36, so it is used only for a program that is built for this machine's own glibc.
    // Another linker may come with another glibc, or refuse the option.
    let has_other_linker = env::var_os("RUSTC_LINKER").is_some()
        || env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("fuse-ld") || flags.contains("linker"));
    if env::var("HOST") == env::var("TARGET")
        && !has_other_linker
        && glibc_version().is_some_and(|version| version >= (2, 36))
    {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    env::var("CARGO_CFG_TARGET_ENV").ok().filter(|name| name == "gnu")?;
    let output = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = output.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
