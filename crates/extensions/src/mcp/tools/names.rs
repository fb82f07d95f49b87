//! Names for the servers' tools that every provider accepts.

use std::collections::HashSet;

const LONGEST: usize = 64;
const DIGEST: usize = 8;

/// `server_tool`, as permission rules know it.
pub(super) fn full(server: &str, tool: &str) -> String {
    format!("{server}_{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The names that are taken.
pub(super) struct Names(HashSet<String>);

impl Names {
    pub(super) fn besides<'a>(taken: impl Iterator<Item = &'a str>) -> Self {
        Self(taken.map(str::to_owned).collect())
    }

    /// The full name or, if that is too long or taken, its start and a digest.
    pub(super) fn take(&mut self, server: &str, tool: &str) -> String {
        let mut name = full(server, tool);
        if name.len() > LONGEST || self.0.contains(&name) {
            let digest = blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex();
            name.truncate(LONGEST - DIGEST - 1);
            name = format!("{name}_{}", &digest[..DIGEST]);
        }
        self.0.insert(name.clone());
        name
    }
}
