//! Files, searches and version control.

use cairn_protocol::{
    FileContent, FileDiff, FileNode, FindFiles, Symbol, TextMatch, VcsApply, VcsDiffQuery, VcsFileStatus, VcsInfo,
};

use crate::{Client, Result};

impl Client {
    /// `pattern` is a regular expression.
    pub async fn find_text(&self, pattern: &str) -> Result<Vec<TextMatch>> {
        self.get("/find").param("pattern", pattern).json().await
    }

    /// Best match first.
    pub async fn find_files(&self, query: &FindFiles) -> Result<Vec<String>> {
        self.get("/find/file").query(query).json().await
    }

    pub async fn find_symbols(&self, query: &str) -> Result<Vec<Symbol>> {
        self.get("/find/symbol").param("query", query).json().await
    }

    pub async fn list_files(&self, path: &str) -> Result<Vec<FileNode>> {
        self.get("/file").param("path", path).json().await
    }

    pub async fn read_file(&self, path: &str) -> Result<FileContent> {
        self.get("/file/content").param("path", path).json().await
    }

    pub async fn vcs(&self) -> Result<VcsInfo> {
        self.get("/vcs").json().await
    }

    pub async fn vcs_status(&self) -> Result<Vec<VcsFileStatus>> {
        self.get("/vcs/status").json().await
    }

    pub async fn vcs_diff(&self, query: &VcsDiffQuery) -> Result<Vec<FileDiff>> {
        self.get("/vcs/diff").query(query).json().await
    }

    /// One patch from the last commit to the working tree.
    pub async fn vcs_raw_diff(&self) -> Result<Vec<u8>> {
        self.get("/vcs/diff/raw").bytes().await
    }

    /// Applies all of a patch, or none of it.
    pub async fn vcs_apply(&self, patch: &str) -> Result<()> {
        self.post("/vcs/apply").body(&VcsApply { patch: patch.to_owned() }).done().await
    }
}
