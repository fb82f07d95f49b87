//! Exports a session as one HTML file. It works offline, so it holds one copy of every block that the slider shows.

use std::collections::{BTreeMap, HashMap, HashSet};

use cairn_kernel::execution_tree;
use cairn_protocol::SessionId;
use cairn_render::text::one_line;
use cairn_share::Record;
use maud::{Markup, html};
use serde_json::json;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::html::blocks::{Block, Regions, hash, name};
use crate::html::page::{self, Layout, Page, Panel, script};
use crate::html::{RenderOptions, conversation, tree};
use crate::replay::{SessionReplay, caption};

/// The most slider positions. Each costs a pass over the session, so in a longer log one position spans several events.
const MOST_STOPS: usize = 400;

/// Renders a session like a shared one, with its subagents and its replay. `None` for a record with no events.
pub fn export(record: &Record) -> Option<String> {
    let (root, events) = (record.root()?, record.events());
    let stride = events.len().div_ceil(MOST_STOPS);
    let mut replays: Vec<(&SessionId, SessionReplay)> = Vec::new();
    let mut frames = ReplayFrames::default();
    for (event, point) in events.iter().zip(1..) {
        let known = replays.iter().rposition(|(id, _)| **id == event.session);
        let index = known.unwrap_or_else(|| {
            replays.push((&event.session, SessionReplay::new(record, &event.session)));
            replays.len() - 1
        });
        replays[index].1.apply(event, point as u64);
        if (events.len() - point) % stride != 0 {
            continue;
        }
        let is_end = point == events.len();
        let sessions: Vec<_> = replays
            .iter_mut()
            .map(|(_, replay)| (replay.session(), replay.window(usize::MAX), replay.status_line(is_end)))
            .collect();
        let nodes = execution_tree(root, &events[..point]);
        let session = &sessions[0].0;
        let options = RenderOptions::read_only(&session.directory, "#");
        let mut regions = Regions::default();
        regions.add("heading", [page::heading(session, options)]);
        regions.add("caption", [caption(&events[..point], events.len())]);
        regions.add("tree", tree::blocks(&nodes, usize::MAX, options));
        regions.add("changes", replays[0].1.changes(usize::MAX));
        for (session, window, status_line) in &sessions {
            let title = html! { h2.divider id=(session.id) { "Subagent: " (one_line(&session.title)) } };
            regions.add("conversation", (session.id != *root).then_some(title));
            regions.add("conversation", conversation::blocks(window, options));
            regions.add("conversation", status_line.iter().map(|line| html! { div data-of=(session.id) { (line) } }));
        }
        frames.record(&regions);
        if is_end {
            return Some(frames.into_page(session.title.clone()).into_file());
        }
    }
    None
}

/// The page at each slider position. Blocks are named by the hash of their HTML, so identical ones are stored once.
#[derive(Default)]
struct ReplayFrames {
    names: HashMap<u64, u64>,
    blocks: BTreeMap<u64, Markup>,
    shown: BTreeMap<&'static str, Vec<u64>>,
    /// For each slider position, the changes to each region since the position before.
    stops: Vec<BTreeMap<&'static str, Vec<Splice>>>,
}

/// One change to a region's list of blocks: an index, how many blocks are removed there, and the blocks to insert.
/// Splices are applied in order, so each index is into the list as the earlier splices left it.
type Splice = (usize, usize, Vec<String>);

fn splices(before: &[u64], now: &[u64]) -> Vec<Splice> {
    // The position is counted here, since an operation that only deletes need not name its place in `now`.
    let (mut splices, mut at) = (Vec::new(), 0);
    for op in capture_diff_slices(Algorithm::Patience, before, now) {
        let blocks = &now[at..][..op.new_range().len()];
        if op.tag() != DiffTag::Equal {
            splices.push((at, op.old_range().len(), blocks.iter().copied().map(name).collect()));
        }
        at += blocks.len();
    }
    splices
}

impl ReplayFrames {
    fn record(&mut self, regions: &Regions) {
        let mut stop = BTreeMap::new();
        for (region, blocks) in &regions.0 {
            let now: Vec<u64> = blocks.iter().map(|block| self.keep(block)).collect();
            let before = self.shown.entry(region).or_default();
            if *before != now {
                stop.insert(*region, splices(before, &now));
                *before = now;
            }
        }
        self.stops.push(stop);
    }

    fn keep(&mut self, block: &Block) -> u64 {
        *self.names.entry(block.stamp).or_insert_with(|| {
            let markup = block.draw();
            let name = hash(&markup.0);
            self.blocks.insert(name, markup);
            name
        })
    }

    /// The page shows the last position, so the file can be read without its script.
    fn into_page(self, title: String) -> Page {
        let mut regions = Regions::default();
        for (region, names) in &self.shown {
            regions.add(region, names.iter().filter_map(|name| self.blocks.get(name).cloned()));
        }
        let in_place: HashSet<_> = self.shown.values().flatten().collect();
        let (view, foot) = (json!({ "stops": self.stops }), page::slider(&regions, self.stops.len(), self.stops.len()));
        let (more_panels, buttons) = (html! {}, html! {});
        let layout = Layout {
            regions: &regions,
            view,
            panel: Panel::Tree,
            sidebar: None,
            board: None,
            more_panels,
            buttons,
            foot,
        };
        let body = html! {
            (layout.draw())
            template #earlier {
                @for (stamp, markup) in self.blocks.iter().filter(|(stamp, _)| !in_place.contains(stamp)) {
                    div data-block=(name(*stamp)) { (markup) }
                }
            }
        };
        Page { title, script: script!("page", "slider", "export"), body }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splices_turn_one_list_of_blocks_into_the_next() {
        let list =
            |number: u32| Vec::from_iter((0..number % 7).map(|place| u64::from(number / 7 / 3_u32.pow(place) % 3)));
        for (before, now) in (0..100).flat_map(|one| (0..100).map(move |other| (list(one * 11), list(other * 13)))) {
            let mut shown: Vec<_> = before.iter().copied().map(name).collect();
            for (at, removed, inserted) in splices(&before, &now) {
                shown.splice(at..at + removed, inserted);
            }
            assert_eq!(shown, Vec::from_iter(now.iter().copied().map(name)));
        }
    }
}
