//! Cairn's own tools, one to a file, each with its description beside it.

mod apply_patch;
mod bash;
mod edit;
mod glob;
mod grep;
mod job;
mod question;
mod read;
mod todowrite;
mod webfetch;
mod write;

use crate::Toolbox;

pub(crate) fn add_to(toolbox: &mut Toolbox) {
    toolbox.add(apply_patch::ApplyPatch);
    toolbox.add(bash::Bash);
    toolbox.add(edit::Edit);
    toolbox.add(glob::Glob);
    toolbox.add(grep::Grep);
    toolbox.add(job::Job);
    toolbox.add(question::Ask);
    toolbox.add(read::Read);
    toolbox.add(todowrite::TodoWrite);
    toolbox.add(webfetch::WebFetch);
    toolbox.add(write::Write);
}
