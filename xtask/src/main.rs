//! Development tasks, run as `cargo xtask TASK`.

use clap::Parser;

mod bench;
mod capture;
mod catalog;
mod common_functions;
mod dist;
mod eval;
mod interop;
mod programs;
mod stress;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks for Cairn")]
enum Task {
    /// Measure the program beside other agents (needs Node.js, Python, tmux and GNU time)
    Bench(bench::Args),
    /// Make the pictures of the terminal interface in docs/ (needs Python)
    Capture(capture::Args),
    /// Regenerate the built-in model catalogue
    Catalog(catalog::Args),
    /// List the functions that ordinary use runs, for the linker to place together (needs binutils)
    CommonFunctions(common_functions::Args),
    /// Pack a release archive and npm packages into target/dist (needs npm)
    Dist(dist::Args),
    /// Score Cairn on a benchmark such as Terminal-Bench, with Harbor (needs Docker, and uv or micromamba)
    Eval(eval::Args),
    /// Run the black-box suites against the built program (needs Node.js)
    Interop(interop::Args),
    /// Kill the program at random moments, and check that nothing is lost or repeated
    Stress(stress::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Capture(args) => capture::run(&args),
        Task::Catalog(args) => catalog::run(&args),
        Task::CommonFunctions(args) => common_functions::run(&args),
        Task::Dist(args) => dist::run(&args),
        Task::Eval(args) => eval::run(&args),
        Task::Interop(args) => interop::run(&args),
        Task::Stress(args) => stress::run(&args),
    }
}
