//! Has the linker lay the functions of everyday work side by side.
//!
//! Linux maps code in runs of 64 KB. Scattered, those functions would keep most of the program in memory. A name that
//! no longer exists does no harm, so `order.ld` needs renewing only before a release: `cargo xtask order`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=order.ld");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    // A user's flags may choose a linker that cannot read the script, such as mold.
    let has_own_flags = env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    let has_own_linker = has_own_flags || env::var_os("RUSTC_LINKER").is_some();
    if is("CARGO_CFG_TARGET_OS", "linux") && is("PROFILE", "release") && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/order.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
