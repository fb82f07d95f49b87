//! MCP servers, language servers and formatters.

use std::collections::BTreeMap;

use cairn_protocol::{FormatterStatus, LspStatus, McpResource, McpStatus};

use crate::request::escape;
use crate::{Client, Result};

impl Client {
    pub async fn mcp_status(&self) -> Result<BTreeMap<String, McpStatus>> {
        self.get("/mcp").json().await
    }

    pub async fn connect_mcp(&self, name: &str) -> Result<()> {
        self.post(format!("/mcp/{}/connect", escape(name))).done().await
    }

    pub async fn disconnect_mcp(&self, name: &str) -> Result<()> {
        self.post(format!("/mcp/{}/disconnect", escape(name))).done().await
    }

    pub async fn mcp_resources(&self) -> Result<BTreeMap<String, McpResource>> {
        self.get("/experimental/resource").json().await
    }

    pub async fn lsp_status(&self) -> Result<Vec<LspStatus>> {
        self.get("/lsp").json().await
    }

    pub async fn formatter_status(&self) -> Result<Vec<FormatterStatus>> {
        self.get("/formatter").json().await
    }
}
