//! Serves the scripted model to clients in other languages. Prints its origin, and runs until standard input closes.
//!
//! The prompt chooses the answer. After tool results the answer is always "Done.".

use std::io;

use cairn_testkit::{Finish, ScriptedModel, Step, Usage};
use serde_json::json;

fn main() -> io::Result<()> {
    let model = ScriptedModel::with(|request| match request.prompt() {
        _ if !request.results().is_empty() => Step::says("Done."),
        "length" => Step::says("Cut sho").finish(Finish::Length),
        "busy" => Step::error(429, "Slow down"),
        "overloaded" => Step::says("Half").overloaded(),
        _ => Step::says("Reading both: naïve ☃ 🦀")
            .reasoning("Two files matter.")
            .call("read", json!({ "path": "a \"1\".txt" }))
            .call("read", json!({ "path": "b.txt" }))
            .chunk(3)
            .usage(Usage { input: 100, output: 20, reasoning: 7, cache_read: 3000, cache_write: 0 }),
    });
    println!("{}", model.origin());
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
