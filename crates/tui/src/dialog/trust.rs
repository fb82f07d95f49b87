//! What a project would be allowed to do, were it trusted.

use cairn_protocol::Trust;
use cairn_render::text::{exact, relative};

use crate::state::Scene;
use crate::text::{Line, bold, gap, indent, span, wrap, wrap_code};

const EXPLANATION: &str = "Its files can start programs, send your code to an address, or loosen permissions. \
    Until you trust it, Cairn works without these settings:";

pub(super) fn lines(trust: &Trust, width: usize, scene: &Scene) -> Vec<Line> {
    let theme = &scene.theme;
    let mut lines = wrap([span(EXPLANATION, theme.text)], width);
    for item in &trust.items {
        let source = exact(relative(&item.source, scene.setup.directory()));
        lines.push(Line::default());
        lines.extend(wrap([bold(exact(&item.key), theme.warning), span(format!("  {source}"), theme.muted)], width));
        if !item.value.is_null() {
            let value = wrap_code([span(exact(&item.value.to_string()), theme.text)], width.saturating_sub(2));
            lines.extend(indent(value, &gap(2)));
        }
    }
    lines
}
