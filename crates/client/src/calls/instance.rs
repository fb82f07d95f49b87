//! The server, its projects and the instance of this directory.

use cairn_protocol::{Health, Paths, Project};

use crate::{Client, Result};

impl Client {
    pub async fn health(&self) -> Result<Health> {
        self.get("/global/health").json().await
    }

    pub async fn paths(&self) -> Result<Paths> {
        self.get("/path").json().await
    }

    pub async fn project(&self) -> Result<Project> {
        self.get("/project/current").json().await
    }

    pub async fn projects(&self) -> Result<Vec<Project>> {
        self.get("/project").json().await
    }

    /// Releases this directory's instance. The next call makes a new one, which reads the config again.
    pub async fn dispose_instance(&self) -> Result<()> {
        self.post("/instance/dispose").done().await
    }
}
