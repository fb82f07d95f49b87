//! What the terminal interface and the web pages share: a conversation's content, taken apart for drawing.
//!
//! Nothing here knows terminals or HTML. Text that comes out has been through [`text::visible`], unless its
//! documentation says that it is raw; a page must still escape it as HTML.

pub mod diff;
pub mod document;
pub mod figures;
pub mod fold;
pub mod highlight;
pub mod markdown;
pub mod permission;
pub mod text;
pub mod tool;
pub mod undo;
