//! Cairn's own tools, one to a file, each with its description beside it.

mod apply_patch;
mod bash;
mod edit;
mod glob;
mod grep;
mod job;
mod question;
mod read;
mod skill;
mod task;
mod todowrite;
mod webfetch;
mod websearch;
mod write;

pub use skill::{SkillEntry, Skills};
pub use task::Task;
pub use websearch::WebSearch;

use crate::Toolbox;

impl Toolbox {
    /// Every call returns the same tools, so that each schema is generated only once.
    pub fn builtin() -> Self {
        static SHARED: std::sync::LazyLock<Toolbox> = std::sync::LazyLock::new(Toolbox::new_builtin);
        SHARED.clone()
    }

    fn new_builtin() -> Self {
        let mut toolbox = Self::default();
        toolbox.add(apply_patch::ApplyPatch);
        toolbox.add(bash::Bash);
        toolbox.add(edit::Edit);
        toolbox.add(glob::Glob);
        toolbox.add(grep::Grep);
        toolbox.add(job::JobTool);
        toolbox.add(question::QuestionTool);
        toolbox.add(read::Read);
        toolbox.add(todowrite::TodoWrite);
        toolbox.add(webfetch::WebFetch);
        toolbox.add(write::Write);
        toolbox
    }
}

/// A description that ends in a list of names, each with what it is for.
fn with_list<'a>(lead: &str, items: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let line =
        |(name, about): (&str, &str)| format!("\n- {name}: {}", Vec::from_iter(about.split_whitespace()).join(" "));
    std::iter::once(lead.trim_end().to_owned()).chain(items.into_iter().map(line)).collect()
}
