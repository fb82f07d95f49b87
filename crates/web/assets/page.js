// Shared by every page that shows a session. It keeps each region's blocks as the server lists them.
/* exported clock, isNarrow, view, one, onClick, patch, place, reveal, showConnection, showPanel, whenViewChanges */
/* exported followEnd, formatMessage */

/**
 * @typedef {Record<string, [stamp: string, html: string | null][]>} Patch
 * @typedef {Record<string, [start: number, removed: number, inserted: string[]][]>} Stop
 * @typedef {object} View
 * @property {string | null} [session]
 * @property {string | null} [message]
 * @property {number | null} [at]
 * @property {number} [last]
 * @property {number} [events]
 * @property {number} [revision]
 * @property {number | null} [updated]
 * @property {string} [panel]
 * @property {string} [job]
 * @property {string} [branch]
 * @property {string | null} [race]
 * @property {string | number | null} [left]
 * @property {string | number | null} [right]
 * @property {Stop[]} [stops]
 */

/** @type {<T extends HTMLElement = HTMLElement>(selector: string) => T} */
const one = (selector) => /** @type {any} */ (document.querySelector(selector));

const app = one("#app");
const scroller = one("#scroller");
/** @type {View} */
const view = { ...JSON.parse(app.dataset.view ?? "{}"), panel: app.dataset.panel };
const isNarrow = matchMedia("(max-width: 900px)");
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
/** Which sections the reader has opened or closed. This outlasts a replaced block. @type {Map<string, boolean>} */
const folds = new Map();
/** The page scrolls to new content only if the reader is within this distance of the end. */
const FOLLOWING_PIXELS = 60;

let viewChanged = () => {};

/** @param {() => void} listener */
function whenViewChanges(listener) {
  viewChanged = listener;
}

/** @type {(selector: string, listener: (element: HTMLElement, event: MouseEvent) => void) => void} */
function onClick(selector, listener) {
  document.addEventListener("click", (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) listener(element, event);
  });
}

/** @param {Element} box */
const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < FOLLOWING_PIXELS;

/** The last state of each box that follows its end. @type {Map<Element, { size: string, isAtEnd: boolean }>} */
const lastLayouts = new Map();

/** @param {Element} box */
function keepPlace(box) {
  const [last, size] = [lastLayouts.get(box), `${box.clientWidth} ${box.clientHeight}`];
  if (!last) return;
  if (last.isAtEnd && last.size !== size) box.scrollTop = box.scrollHeight;
  lastLayouts.set(box, { size, isAtEnd: isAtEnd(box) });
}

/**
 * Keeps a reader at the end when a notice, a card, a panel or a phone's keyboard resizes the box.
 * @type {(box: Element, content?: Element) => void}
 */
function followEnd(box, content = box) {
  lastLayouts.set(box, { size: "", isAtEnd: false });
  box.addEventListener("scroll", () => keepPlace(box));
  const resizes = new ResizeObserver(() => keepPlace(box));
  for (const resized of [box, content]) resizes.observe(resized);
}

/** @param {Element} root */
function finish(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(Number(time.dataset.time));
    if (!Number.isNaN(date.getTime())) time.textContent = clock.format(date);
  }
  for (const details of root.querySelectorAll("details")) {
    details.open = folds.get(details.dataset.fold ?? "") ?? details.open;
  }
}

/**
 * Makes these the blocks of a region. Those that stay are not touched, so they keep focus, selection and input.
 * @param {string} name
 * @param {Element[]} blocks
 */
function place(name, blocks) {
  const region = one(`[data-region="${name}"]`);
  const box = { conversation: scroller, tree: one("#panel"), output: region }[name];
  if (box) keepPlace(box);
  const isFollowing = box && isAtEnd(box);
  const focused = document.activeElement;
  const wanted = new Set(blocks);
  const anchor = [...region.children].find((block) => wanted.has(block) && !block.querySelector(".earlier"));
  const anchorTop = box && anchor?.getBoundingClientRect().top;
  for (const block of [...region.children]) if (!wanted.has(block)) block.remove();
  let next = region.firstElementChild;
  for (const block of wanted) {
    if (block === next) next = block.nextElementSibling;
    else finish(region.insertBefore(block, next));
  }
  if (box && isFollowing) box.scrollTop = box.scrollHeight;
  else if (box && anchor) box.scrollTop += anchor.getBoundingClientRect().top - (anchorTop ?? 0);
  const fold = focused?.isConnected ? undefined : focused?.parentElement?.dataset.fold;
  if (fold) one(`[data-fold="${CSS.escape(fold)}"] > summary`)?.focus({ preventScroll: true });
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  if (name === "heading") document.title = `${region.querySelector("h1")?.textContent} · Cairn`;
}

/**
 * Returns false if the page lacks a block that the server assumed it had.
 * @param {Patch} regions
 */
function patch(regions) {
  for (const [name, entries] of Object.entries(regions)) {
    const present = [...one(`[data-region="${name}"]`).children];
    const known = new Map(present.map((block) => [block.getAttribute("data-block"), block]));
    if (entries.some(([stamp, html]) => html === null && !known.has(stamp))) return false;
    place(
      name,
      entries.map(([stamp, html]) => known.get(stamp) ?? newBlock(stamp, html ?? "")),
    );
  }
  return true;
}

/** @type {(stamp: string, html: string) => Element} */
function newBlock(stamp, html) {
  const block = document.createElement("div");
  block.dataset.block = stamp;
  block.innerHTML = html;
  return block;
}

/** @param {string} problem Empty when the connection works. */
function showConnection(problem) {
  one("#connection").replaceChildren(formatMessage(problem));
  one("#connection").hidden = !problem;
}

/** Renders a message, with the text between backticks as code. @param {string} message */
function formatMessage(message) {
  const code = (/** @type {string} */ textContent) => Object.assign(document.createElement("code"), { textContent });
  const words = document.createElement("span");
  words.append(...message.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? code(piece) : piece)));
  return words;
}

/** @param {string} panel */
function showPanel(panel) {
  view.panel = app.dataset.panel = panel;
  for (const tab of document.querySelectorAll(".tab")) {
    tab.ariaPressed = String(tab.getAttribute("data-tab") === panel);
  }
  one("#panel").scrollTop = panel === "tree" ? one("#panel").scrollHeight : 0;
  viewChanged();
}

/** @param {string} message */
function reveal(message) {
  const element = one(`[data-message~="${CSS.escape(message)}"]`);
  one(".revealed")?.classList.remove("revealed");
  element?.classList.add("revealed");
  element?.scrollIntoView({ block: "start" });
  element?.animate([{ background: "var(--tint)" }, {}], 1500);
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The clipboard API is unavailable over plain HTTP from another machine, so this uses the older one.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return isCopied;
  }
}

onClick("[data-tab]", ({ dataset: { tab = "none" } }) => showPanel(view.panel === tab ? "none" : tab));
onClick("[data-last]", ({ dataset }) => {
  view.last = Number(dataset.last);
  viewChanged();
});
onClick("[data-reveal]", ({ dataset }) => {
  if (isNarrow.matches) showPanel("none");
  reveal(dataset.reveal ?? "");
});
onClick("[data-fold] > summary", ({ parentElement }) => {
  if (parentElement instanceof HTMLDetailsElement) folds.set(parentElement.dataset.fold ?? "", !parentElement.open);
});
onClick("[data-copy]", async (button) => {
  const label = button.textContent;
  const isCopied = await copy(button.dataset.copy || (button.nextElementSibling?.textContent ?? ""));
  button.textContent = isCopied ? "Copied" : "The browser refused";
  button.addEventListener("blur", () => (button.textContent = label), { once: true });
});

if (!view.race) followEnd(scroller, one('[data-region="conversation"]'));

finish(app);
if (isNarrow.matches) showPanel("none");
