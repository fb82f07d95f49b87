//! `cairn log`

use std::io::BufWriter;

use cairn_protocol::{Node, NodeKind, SessionId};
use cairn_render::figures::duration;
use clap::Args;

use crate::backend;
use crate::context::Context;
use crate::failure::{Exit, Outcome};
use crate::output;
use crate::text::one_line;

const LABEL_COLUMNS: usize = 80;

#[derive(Args)]
pub(crate) struct Log {
    /// [default: this folder's latest session]
    id: Option<SessionId>,
    /// Print the whole log, an event a line, with the logs of subagents
    #[arg(long)]
    jsonl: bool,
}

impl Log {
    pub(crate) async fn run(self, context: Context) -> Outcome {
        backend::with_engine(&context, async |engine| {
            let id = backend::given_or_latest(engine, self.id).await?;
            if self.jsonl {
                return Ok(engine.write_log(&id, BufWriter::new(output::Results)).await?);
            }
            let recording = engine.recording(&id).await?;
            let mut drawn = format!("{id}  {}\n", one_line(&recording.at(None)?.session().title, LABEL_COLUMNS));
            draw(&recording.tree(), "", &mut drawn);
            output::print(&drawn)
        })
        .await?;
        Ok(Exit::Finished)
    }
}

fn draw(nodes: &[Node], indent: &str, drawn: &mut String) {
    for (at, node) in nodes.iter().enumerate() {
        let (branch, below) = if at + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        drawn.extend([indent, branch, &line(node), "\n"]);
        draw(&node.children, &format!("{indent}{below}"), drawn);
    }
}

fn line(node: &Node) -> String {
    let (seq, label) = (node.seq, one_line(&node.label, LABEL_COLUMNS));
    let mut line = match node.kind {
        NodeKind::Prompt => format!("#{seq} > {label}"),
        NodeKind::Subagent => format!("{}  {label}", node.session_id),
        NodeKind::Compaction | NodeKind::Step | NodeKind::Call | NodeKind::Event => format!("#{seq} {label}"),
    };
    line.extend(node.intent.as_ref().map(|intent| format!("  \"{}\"", one_line(intent, LABEL_COLUMNS))));
    let facts: Vec<_> = node.status.clone().into_iter().chain(node.duration.map(duration)).collect();
    if facts.is_empty() { line } else { format!("{line}  ({})", facts.join(", ")) }
}
