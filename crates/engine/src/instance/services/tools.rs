//! Lists the available tools for clients.

use cairn_kernel::model::ToolDefinition;
use cairn_protocol::{ModelRef, ToolInfo};
use cairn_provider::ResolvedModel;
use cairn_tools::permission::Policy;
use cairn_tools::{Toolbox, WebSearch};

use crate::{Instance, Result};

impl Instance {
    /// Every tool's name, whatever the permissions say.
    pub async fn tool_names(&self) -> Result<Vec<String>> {
        let setup = self.setup().await?;
        let mut toolbox = self.listing_tools(&setup, &Policy::default()).await?;
        toolbox.add_all(&self.toolbox(&setup).await);
        self.add_mcp_tools(&mut toolbox, &Policy::default()).await;
        Ok(toolbox.names().map(str::to_owned).collect())
    }

    /// What the default agent offers to `model`.
    pub async fn tools_for(&self, model: &ModelRef) -> Result<Vec<ToolInfo>> {
        let setup = self.setup().await?;
        let model = setup.registry.resolve(model).await?;
        let policy = Policy::new(setup.agent(None)?.agent.permission.clone());
        let mut toolbox = self.listing_tools(&setup, &policy).await?;
        toolbox.add_all(&self.toolbox(&setup).await);
        Self::add_web_search(&mut toolbox, &model);
        self.add_mcp_tools(&mut toolbox, &policy).await;
        let definitions = toolbox.definitions(&policy, model.prefers_apply_patch).into_iter();
        let info = |ToolDefinition { name, description, parameters }| ToolInfo {
            id: name,
            description,
            parameters: (*parameters).clone(),
        };
        Ok(definitions.map(info).collect())
    }

    /// Adds `websearch` if the model's provider can search, unless a plugin has a tool of that name.
    pub(crate) fn add_web_search(toolbox: &mut Toolbox, model: &ResolvedModel) {
        if model.target.can_search_web() && toolbox.names().all(|name| name != "websearch") {
            toolbox.add(WebSearch);
        }
    }
}
