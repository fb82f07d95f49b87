// A page that holds all its points.
/* global isNarrow, onClick, one, place, showPanel, view, whenSliderMoves */

/** @type {HTMLTemplateElement} */
const earlierBlocks = one("#earlier");
const everyBlock = new Map(
  [...document.querySelectorAll("[data-block]"), ...earlierBlocks.content.children].map((block) => [
    block.getAttribute("data-block"),
    block,
  ]),
);

whenSliderMoves((point) => {
  /** @type {Record<string, string[]>} */
  const regions = { heading: [], caption: [], conversation: [], tree: [], changes: [] };
  for (const stop of view.stops?.slice(0, point) ?? []) {
    for (const [name, splices] of Object.entries(stop)) {
      for (const [start, removed, inserted] of splices) regions[name].splice(start, removed, ...inserted);
    }
  }
  // Blocks that look alike are stored once, and an element can be in only one place.
  const placed = new Set();
  /** @param {string} stamp */
  const blockFor = (stamp) => {
    const block = placed.has(stamp) ? everyBlock.get(stamp)?.cloneNode(true) : everyBlock.get(stamp);
    placed.add(stamp);
    return block instanceof Element ? [block] : [];
  };
  for (const [name, stamps] of Object.entries(regions)) place(name, stamps.flatMap(blockFor));
});

// A link to a subagent leads into the conversation, which on a narrow screen is behind the panel.
onClick('a[href^="#"]', () => isNarrow.matches && showPanel("none"));
