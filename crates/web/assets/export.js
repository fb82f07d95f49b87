// A page that holds all its points.
/* global one, place, view, whenSliderMoves */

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
    for (const [name, [start, end, between]] of Object.entries(stop)) {
      const before = regions[name];
      regions[name] = before.slice(0, start).concat(between, before.slice(before.length - end));
    }
  }
  for (const [name, stamps] of Object.entries(regions)) {
    place(
      name,
      stamps.flatMap((stamp) => everyBlock.get(stamp) ?? []),
    );
  }
});
