//! The server, its projects and the instance of this directory.

use cairn_protocol::{Health, ModelRef, Paths, Project, ProjectDetails, ToolInfo};
use http::Method;

use crate::request::escape;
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

    pub async fn update_project(&self, id: &str, details: &ProjectDetails) -> Result<Project> {
        self.call(Method::PATCH, format!("/project/{}", escape(id))).body(details).json().await
    }

    /// Makes this directory a repository, unless it is in one.
    pub async fn init_git(&self) -> Result<Project> {
        self.post("/project/git/init").json().await
    }

    /// What the default agent offers to `model`.
    pub async fn tools(&self, model: &ModelRef) -> Result<Vec<ToolInfo>> {
        self.get("/experimental/tool")
            .param("provider", &model.provider_id)
            .param("model", &model.model_id)
            .json()
            .await
    }
}
