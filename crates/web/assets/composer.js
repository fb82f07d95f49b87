// The prompt, with its choices and its list of commands.
/* global act, one, onClick, view */
/* exported draftKey, moveChoices, offerDraft, restoreChoices, returnDraft */

/** @type {HTMLFormElement} */
const composer = one("#composer");
/** @type {HTMLTextAreaElement} */
const promptField = one("#composer textarea");
const hasKeyboard = matchMedia("(pointer: fine)").matches;

/** @param {string} path */
function draftKey(path) {
  return `draft:${path}`;
}

/** @returns {HTMLElement[]} */
const listedCommands = () => [...composer.querySelectorAll(/** @type {"button"} */ ("[data-command]:not([hidden])"))];

function draftChanged() {
  const typed = promptField.value.match(/^\/(\S*)$/)?.[1];
  for (const button of composer.querySelectorAll("[data-command]")) {
    button.toggleAttribute("hidden", typed === undefined || !button.getAttribute("data-command")?.startsWith(typed));
  }
  promptField.style.height = "auto";
  promptField.style.height = `${promptField.scrollHeight}px`;
  try {
    sessionStorage.setItem(draftKey(location.pathname), promptField.value);
  } catch {
    // It is too long to keep across a reload, and is still in its field.
  }
}

/** @param {string} text */
function setDraft(text) {
  promptField.value = text;
  draftChanged();
}

/** The prompt that the last undo put in the field. */
let offered = "";

/** Never at the cost of what the user has written. @param {string} text */
function offerDraft(text) {
  if (!promptField.value.trim() || promptField.value === offered) setDraft((offered = text));
}

// A further `/undo` or `/redo` would otherwise join the undone prompt, and send it.
promptField.addEventListener("beforeinput", ({ data }) => {
  if (data === "/" && promptField.value === offered && promptField.selectionStart === offered.length) setDraft("");
});

/** Before what is there, so that neither is lost. @param {string} text */
function returnDraft(text) {
  setDraft([text, promptField.value].filter(Boolean).join("\n\n"));
}

/** @type {(name: string) => HTMLSelectElement} */
const choice = (name) => one(`#composer [name="${name}"]`);

function showVariants() {
  const select = choice("variant");
  /** @type {string[]} */
  const variants = JSON.parse(choice("model").selectedOptions[0]?.dataset.variants ?? "[]");
  const chosen = select.options.length ? select.value : select.dataset.used;
  select.replaceChildren(new Option("default", ""), ...variants.map((it) => new Option(it, it, false, it === chosen)));
  select.hidden = !variants.length;
}

/** @param {string} path */
const choicesKey = (path) => `choices:${path}`;

/** What the user has chosen on this page, by the list's name. @returns {Record<string, string>} */
const savedChoices = () => JSON.parse(sessionStorage.getItem(choicesKey(location.pathname)) ?? "{}");

/** @param {Record<string, string>} choices */
function saveChoices(choices) {
  try {
    sessionStorage.setItem(choicesKey(location.pathname), JSON.stringify(choices));
  } catch {
    // The storage is full. The lists keep the choice until they are drawn again.
  }
}

/** Hands the choices of the first page to the session that it has started. @param {string} path */
function moveChoices(path) {
  sessionStorage.setItem(choicesKey(path), JSON.stringify(savedChoices()));
  sessionStorage.removeItem(choicesKey(location.pathname));
}

/**
 * The server draws the lists as the session last used them. A choice is kept until the session has used it, and from
 * then on the list follows the session again.
 */
function restoreChoices() {
  const saved = savedChoices();
  for (const name of ["agent", "model", "variant"]) {
    if (name === "variant") showVariants();
    const select = choice(name);
    if (![...select.options].some((option) => option.value === saved[name])) continue;
    select.value = saved[name];
    if (view.session && select.dataset.used === saved[name]) delete saved[name];
  }
  saveChoices(saved);
}

composer.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement)) return;
  const model = target === choice("agent") && choice("agent").selectedOptions[0]?.dataset.model;
  if (model) choice("model").value = model;
  showVariants();
  saveChoices({ ...savedChoices(), [target.name]: target.value, ...(model && { model }) });
});

composer.addEventListener("submit", async () => {
  const text = promptField.value;
  if (!text.trim()) return;
  const fields = Object.fromEntries(new FormData(composer));
  setDraft((offered = ""));
  one("#toasts").replaceChildren();
  one("#scroller").scrollTop = one("#scroller").scrollHeight;
  const isSent = (view.session || (await act({ do: "create", text }))) && (await act({ do: "send", ...fields }));
  if (!isSent) returnDraft(text);
});

composer.addEventListener("keydown", (event) => {
  const commands = listedCommands();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isInField = event.target === promptField;
  if (event.isComposing) return;
  if (step && commands.length && !(event.target instanceof HTMLSelectElement)) {
    const ring = [promptField, ...commands];
    ring.at((ring.findIndex((it) => it === event.target) + step) % ring.length)?.focus();
  } else if (isInField && event.key === "Tab" && !event.shiftKey && commands.length) {
    commands[0].click();
  } else if (isInField && event.key === "Enter" && !event.shiftKey && hasKeyboard) {
    const isWhole = commands.some((button) => `/${button.dataset.command}` === promptField.value);
    if (commands.length && !isWhole) commands[0].click();
    else composer.requestSubmit();
  } else {
    return;
  }
  event.preventDefault();
});

onClick("[data-command]", ({ dataset }) => {
  setDraft(`/${dataset.command} `);
  promptField.focus();
});
promptField.addEventListener("input", draftChanged);

setDraft(sessionStorage.getItem(draftKey(location.pathname)) ?? "");
restoreChoices();
if (hasKeyboard) promptField.focus();
