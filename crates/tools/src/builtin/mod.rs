//! Cairn's own tools, one to a file, each with its description beside it.

mod question;
mod todowrite;

use crate::Toolbox;

pub(crate) fn add_to(toolbox: &mut Toolbox) {
    toolbox.add(question::Ask);
    toolbox.add(todowrite::TodoWrite);
}
