//! Development tasks, run as `cargo xtask TASK`.

use clap::Parser;

mod catalog;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks for Cairn")]
enum Task {
    /// Regenerate the built-in model catalogue
    Catalog(catalog::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Catalog(args) => catalog::run(&args),
    }
}
