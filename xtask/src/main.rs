//! Development tasks, run as `cargo xtask TASK`.

use clap::Parser;

mod capture;
mod catalog;
mod interop;
mod stress;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks for Cairn")]
enum Task {
    /// Make the pictures of the terminal interface in docs/ (needs Python)
    Capture(capture::Args),
    /// Regenerate the built-in model catalogue
    Catalog(catalog::Args),
    /// Run the black-box suites against the built program (needs Node.js)
    Interop(interop::Args),
    /// Kill the program at random moments, and check that nothing is lost or repeated
    Stress(stress::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Capture(args) => capture::run(&args),
        Task::Catalog(args) => catalog::run(&args),
        Task::Interop(args) => interop::run(&args),
        Task::Stress(args) => stress::run(&args),
    }
}
