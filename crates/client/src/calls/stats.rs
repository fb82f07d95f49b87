//! Tokens, cost and tool use.

use cairn_protocol::{Stats, StatsQuery};

use crate::{Client, Result};

impl Client {
    /// Reads the log of every session that the query admits, however long that takes.
    pub async fn stats(&self, query: &StatsQuery) -> Result<Stats> {
        self.get("/stats").query(query).patient().json().await
    }
}
