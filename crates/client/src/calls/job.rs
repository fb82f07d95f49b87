//! Commands that run in the background.

use cairn_protocol::Job;
use http::Method;

use crate::request::escape;
use crate::{Client, Result};

impl Client {
    /// The directory's running and recently ended jobs, the oldest first.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        self.get("/job").json().await
    }

    /// Returns when the job has ended.
    pub async fn stop_job(&self, id: &str) -> Result<()> {
        self.call(Method::DELETE, format!("/job/{}", escape(id))).done().await
    }
}
