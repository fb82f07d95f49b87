use cairn_protocol::Todo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::permission::Need;
use crate::{Context, Footprint, Prepared, Tool, ToolFailure, ToolResult};

const MOST_TODOS: usize = 200;

pub(super) struct TodoWrite;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    todos: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    content: String,
    status: Stage,
    #[serde(default)]
    priority: Priority,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Priority {
    High,
    #[default]
    Medium,
    Low,
}

fn word(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}

impl Tool for TodoWrite {
    type Args = Args;

    fn name(&self) -> &str {
        "todowrite"
    }

    fn description(&self) -> &str {
        include_str!("todowrite.md")
    }

    fn footprint(&self, _: &Args, _: &Context) -> Footprint {
        Footprint::Session
    }

    async fn prepare(&self, args: Args, _: &Context) -> Result<Prepared, ToolFailure> {
        if args.todos.len() > MOST_TODOS {
            return Err(ToolFailure::new(format!("The list may hold {MOST_TODOS} todos at most."))
                .with_hint("Group small steps, and drop the completed ones."));
        }
        let open = args.todos.iter().filter(|item| matches!(item.status, Stage::Pending | Stage::InProgress));
        let open = open.count();
        let todos: Vec<_> = (args.todos.into_iter())
            .map(|item| Todo { content: item.content, status: word(item.status), priority: word(item.priority) })
            .collect();
        Ok(Prepared::new(vec![Need::new("todowrite", "*")], async move |context| {
            // The model has just written the list, so echoing it would only cost tokens.
            let output = format!("Saved. Open: {open} of {}.", todos.len());
            let result = ToolResult::new(format!("{open} todos"), output).with("todos", json!(todos));
            context.host.set_todos(todos).await?;
            Ok(result)
        }))
    }
}
