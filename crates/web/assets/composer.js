// The input box, with its agent and model lists and its command suggestions.
/* global one, onClick, openJob, recoverActions, send, takeAttachments, toast, view */
/* exported chosen, filterCommands, load, moveStored, moveUnsent, offerDraft, resetChoices, restoreChoices */
/* exported returnDraft, save */

/** @type {HTMLFormElement} */
const composer = one("#composer");
/** @type {HTMLTextAreaElement} */
const promptField = one("#composer textarea");
let wasForShell = false;
const hasKeyboard = matchMedia("(pointer: fine)").matches;

/** Reads a value that this tab has saved for a page. @param {string} name */
function load(name, path = location.pathname) {
  return sessionStorage.getItem(`${name}:${path}`);
}

/** @type {(name: string, value: string, path?: string) => void} */
function save(name, value, path = location.pathname) {
  try {
    sessionStorage.setItem(`${name}:${path}`, value);
  } catch {
    // The storage is full. The page keeps the value until it is reloaded.
  }
}

/** Moves the values saved for the home page to the page of the session that it started. @param {string} path */
function moveStored(path) {
  for (const name of ["draft", "choices", "unfinished", "attached"]) {
    const value = load(name);
    if (value !== null) save(name, value, path);
    sessionStorage.removeItem(`${name}:${location.pathname}`);
  }
}

/** Adds the draft and the comments of one session's page to another's. @type {(from: string, to: string) => void} */
function moveUnsent(from, to) {
  const drafts = [from, to].map((path) => load("draft", path)).filter(Boolean);
  const unsent = [from, to].flatMap((path) => JSON.parse(load("comments", path) ?? "[]"));
  for (const name of ["draft", "comments"]) sessionStorage.removeItem(`${name}:${from}`);
  save("draft", drafts.join("\n\n"), to);
  save("comments", JSON.stringify(unsent), to);
}

/** @returns {HTMLElement[]} */
const listedCommands = () => [...composer.querySelectorAll(/** @type {"button"} */ ("[data-command]:not([hidden])"))];

/** Shows the commands whose names start with the typed text. The server draws all of them hidden. */
function filterCommands() {
  const typed = promptField.value.match(/^\/(\S*)$/)?.[1];
  for (const button of composer.querySelectorAll("[data-command]")) {
    button.toggleAttribute("hidden", typed === undefined || !button.getAttribute("data-command")?.startsWith(typed));
  }
}

function draftChanged() {
  filterCommands();
  promptField.style.height = "auto";
  promptField.style.height = `${promptField.scrollHeight}px`;
  save("draft", promptField.value);
}

/** @param {string} text */
function setDraft(text) {
  promptField.value = text;
  draftChanged();
}

/**
 * Puts an undo's prompts before what the user has written, and removes the previous undone prompt unless it was edited.
 * @type {(undone: string, withdrawn: string) => void}
 */
function offerDraft(undone, withdrawn) {
  const previous = `${load("undone")}\n\n`;
  if (`${promptField.value}\n\n`.startsWith(previous)) setDraft(promptField.value.slice(previous.length));
  returnDraft(withdrawn);
  if (!promptField.value.startsWith(undone)) returnDraft(undone);
  save("undone", undone);
  save("restored", promptField.value);
}

/**
 * After an undo the input box is not empty, so the next command is typed at the end of its text. Sending the two as a
 * prompt would replace the undone turns. This finds the button of such a command.
 */
function commandAfterUndonePrompt() {
  const restored = load("restored");
  const commands = [...composer.querySelectorAll(/** @type {"button"} */ ("[data-command]"))];
  return restored ? commands.find((it) => promptField.value === `${restored}/${it.dataset.command}`) : undefined;
}

/** Puts the text before the current draft, so that neither is lost. @param {string} text */
function returnDraft(text) {
  setDraft([text, promptField.value].filter(Boolean).join("\n\n"));
}

/** @type {(name: string) => HTMLSelectElement} */
const choice = (name) => one(`#composer [name="${name}"]`);

function chosen() {
  return { agent: choice("agent").value, model: choice("model").value, variant: choice("variant").value };
}

function showVariants() {
  const select = choice("variant");
  /** @type {string[]} */
  const variants = JSON.parse(choice("model").selectedOptions[0]?.dataset.variants ?? "[]");
  const kept = select.options.length ? select.value : select.dataset.used;
  select.replaceChildren(new Option("default", ""), ...variants.map((it) => new Option(it, it, false, it === kept)));
  select.hidden = !variants.length;
}

/** What the user has chosen on this page, by the list's name. @returns {Record<string, string>} */
const savedChoices = () => JSON.parse(load("choices") ?? "{}");
const saveChoices = (/** @type {Record<string, string>} */ choices) => save("choices", JSON.stringify(choices));

/**
 * The server draws the lists as the session last used them. A choice is kept until the session has used it, and from
 * then on the list follows the session again.
 */
function restoreChoices() {
  const saved = savedChoices();
  for (const name of view.race ? [] : ["agent", "model", "variant"]) {
    if (name === "variant") showVariants();
    const select = choice(name);
    if (![...select.options].some((option) => option.value === saved[name])) continue;
    select.value = saved[name];
    if (view.session && select.dataset.used === saved[name]) delete saved[name];
  }
  saveChoices(saved);
}

/** Sets the lists to what the session last used. */
function resetChoices() {
  saveChoices({});
  for (const option of composer.querySelectorAll("option")) option.selected = option.defaultSelected;
  choice("variant").replaceChildren();
  showVariants();
}

composer.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement)) return;
  const model = target === choice("agent") && choice("agent").selectedOptions[0]?.dataset.model;
  if (model) choice("model").value = model;
  showVariants();
  saveChoices({ ...savedChoices(), [target.name]: target.value, ...(model && { model }) });
});

/** During a turn, `delivery` says when the model gets the prompt. @param {"steer" | "queue"} delivery */
function submit(delivery) {
  const { command, warning } = commandAfterUndonePrompt()?.dataset ?? {};
  if (warning) return void toast(warning, true);
  const text = command ? `/${command}` : promptField.value;
  if (text.trim() === "/jobs" && one('[data-command="jobs"][data-built-in]')) {
    openJob("");
  } else {
    const files = takeAttachments();
    if (!files || (!text.trim() && !files.length)) return;
    send({ ...chosen(), text, files, delivery });
    one("#toasts").replaceChildren();
    one("#scroller").scrollTop = one("#scroller").scrollHeight;
  }
  setDraft(promptField.value.slice(0, -text.length));
}

composer.addEventListener("submit", () => submit("steer"));
onClick("[data-queue]", () => submit("queue"));
onClick("[data-draft]", ({ dataset: { draft = "" } }) => {
  if (!promptField.value.startsWith(draft)) returnDraft(draft);
  promptField.focus();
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
  } else if (isInField && event.key === "Enter" && !event.shiftKey && (hasKeyboard || event.altKey)) {
    const isWhole = commands.some((button) => `/${button.dataset.command}` === promptField.value);
    if (commands.length && !isWhole) commands[0].click();
    else submit(event.altKey ? "queue" : "steer");
  } else {
    return;
  }
  event.preventDefault();
});

onClick("[data-command]", ({ dataset }) => {
  setDraft(`/${dataset.command} `);
  promptField.focus();
});
promptField.addEventListener("input", (event) => {
  // As in the terminal, only a typed `!` starts a shell command. A space makes pasted text a prompt.
  const isPasted = event instanceof InputEvent && event.inputType.startsWith("insertFrom");
  if (isPasted && promptField.value.startsWith("!") && !wasForShell) promptField.setRangeText(" ", 0, 0);
  draftChanged();
});
promptField.addEventListener("beforeinput", () => {
  wasForShell = promptField.value.startsWith("!") && promptField.selectionStart > 0;
});

setDraft(load("draft") ?? "");
recoverActions();
restoreChoices();
if (hasKeyboard) promptField.focus();
