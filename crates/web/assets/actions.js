// Sends the actions of buttons and forms to the server, and applies their outcomes.
/* global causeOf, connect, load, moveStored, offerDraft, one, onClick, returnDraft, save, toast, view */
/* global askSideQuestion, attach, chosen, leaveAttachments, postJson, resetChoices, FILES_DROPPED, NO_ANSWER */
/* global expectCommand, forgetCommands, isNarrow, moveUnsent, reveal, showPanel */
/* exported act, recoverActions, send */

const BUSY = 409;
/** Cairn does not know the action's key. */
const UNKNOWN = 410;
/** How long a new card's buttons are disabled, so that a click meant for something else does not answer it. */
const CARD_DELAY_MS = 500;

/**
 * The text of each unfinished action, by the action's key. It is saved, so that it outlasts a reload.
 * `isTyped` text came from the input box. Other text is a copy of the queued prompts that the action withdraws.
 * @type {Record<string, { text: string, hasFiles: boolean, isTyped?: boolean }>}
 */
const unfinished = JSON.parse(load("unfinished") ?? "{}");
/** Resolves once all prompts so far are sent. They go one by one, so they share a session and keep their order. */
let sending = Promise.resolve();
/** The keys of the prompts that have not been sent yet. @type {string[]} */
const waiting = [];
/** The attachments of each unfinished prompt. They are too large to save. @type {Map<string, Attachment[]>} */
const sentFiles = new Map();
let isLeaving = false;

/** Returns the new action's key. @type {(text: string, hasFiles: boolean, isTyped?: boolean) => string} */
function begin(text, hasFiles, isTyped) {
  const key = `k${crypto.getRandomValues(new BigUint64Array(1))}`;
  if (text || hasFiles) {
    unfinished[key] = { text, hasFiles, isTyped };
    save("unfinished", JSON.stringify(unfinished));
  }
  return key;
}

/** @type {(key: string, returnsText: boolean, returnsFiles?: boolean) => void} */
function end(key, returnsText, returnsFiles = returnsText) {
  if (returnsText && unfinished[key]) returnDraft(unfinished[key].text);
  if (returnsFiles && unfinished[key]?.hasFiles) {
    const files = sentFiles.get(key);
    if (files) attach(files);
    else toast(FILES_DROPPED, true);
  }
  sentFiles.delete(key);
  delete unfinished[key];
  save("unfinished", JSON.stringify(unfinished));
}

function returnWaiting() {
  for (const key of waiting.splice(0).reverse()) end(key, true);
}

/** @param {string} key */
const askAgain = (key) => fetch(`/web/act/${key}`);

/** @type {(key: string, action: object) => Promise<Response>} */
const post = (key, action) => postJson("/web/act", { ...action, key }).catch(() => askAgain(key));

/**
 * Applies Cairn's answer. If the action failed, shows the error and returns false.
 * @type {(key: string, answer: Promise<Response>) => Promise<boolean>}
 */
async function receive(key, answer) {
  let outcome;
  let wasRefused = false;
  try {
    const response = await answer;
    if (response.ok) outcome = await response.json();
    else toast(await causeOf(response), true).classList.toggle("while-busy", response.status === BUSY);
    wasRefused = response.status < 500 && response.status !== UNKNOWN;
  } catch {
    // The page is unloading. After the reload, `recoverActions` asks for the outcome.
    if (isLeaving) return new Promise(() => {});
    toast(NO_ANSWER, true);
  }
  if (!outcome && unfinished[key]?.isTyped) returnWaiting();
  const returnsText = !outcome && (unfinished[key]?.isTyped || !wasRefused);
  end(key, returnsText, returnsText || Boolean(outcome?.ignoresFiles));
  if (!outcome) return false;
  if (outcome.created) {
    view.session = outcome.created;
    moveStored(`/web/session/${outcome.created}`);
    history.replaceState(null, "", `/web/session/${outcome.created}`);
    connect();
  }
  // Any other action also closes a question that is still open.
  one("#question").innerHTML = outcome.question ?? "";
  if (outcome.question) one("#question :is(input, button)").focus();
  if (outcome.reconnects) connect();
  if (outcome.reveal && one(`[data-message~="${CSS.escape(outcome.reveal)}"]`)) {
    if (isNarrow.matches) showPanel("none");
    one("#toasts").replaceChildren();
    reveal(outcome.reveal);
  } else if (outcome.go) {
    const { pathname } = new URL(outcome.go, location.href);
    if (outcome.draft) save("draft", outcome.draft, pathname);
    if (outcome.merged) moveUnsent(outcome.merged, pathname);
    if (outcome.notice) save("notice", outcome.notice, pathname);
    // Prompts that were typed meanwhile return to the input box of the next page, if it has one.
    if (!outcome.go.startsWith("/web/race/") && !pathname.endsWith("/replay")) {
      save("unfinished", "{}");
      save("unfinished", JSON.stringify(unfinished), pathname);
      leaveAttachments(pathname);
    }
    location.assign(outcome.go);
    return new Promise(() => {});
  }
  if (outcome.draft !== null) {
    // The report of an earlier undo is now out of date.
    one("#toasts").replaceChildren();
    offerDraft(outcome.draft, outcome.withdrawn);
  } else if (outcome.withdrawn) {
    returnDraft(outcome.withdrawn);
  }
  attach(outcome.files);
  if (outcome.resetsChoices) resetChoices();
  if (outcome.sideQuestion) askSideQuestion(outcome.sideQuestion);
  if (outcome.notice) toast(outcome.notice);
  return true;
}

/** Sends what is in the input box. @param {{ text: string, files: Attachment[], delivery: string }} fields */
function send(fields) {
  const key = begin(fields.text, fields.files.length > 0, true);
  sentFiles.set(key, fields.files);
  waiting.push(key);
  if (fields.text.startsWith("!")) expectCommand(fields.text.slice(1));
  sending = sending.then(async () => {
    if (waiting[0] !== key || !waiting.shift()) return;
    const progress = /^\/race\s+\S/.test(fields.text) ? toast("Copying the project for each attempt…") : undefined;
    await receive(key, post(key, { do: "send", ...fields }));
    progress?.remove();
  });
}

/** Finds out what became of the actions that a reload cut off. */
function recoverActions() {
  for (const key of Object.keys(unfinished).reverse()) {
    sending = sending.then(async () => void (await receive(key, askAgain(key))));
  }
}

/** @param {{ do: string, message?: string, [field: string]: unknown }} action */
function act(action) {
  if (action.do === "stop") returnWaiting();
  // The user wants the command out of the way, so it is not opened.
  if (action.do === "send_to_background") forgetCommands();
  const isWithdrawn = (/** @type {HTMLElement} */ prompt) =>
    action.do === "stop" || (action.do === "withdraw" && prompt.dataset.message === action.message);
  const queued = [...document.querySelectorAll(/** @type {"article"} */ ("[data-queued]"))].filter(isWithdrawn);
  const hasFiles = queued.some((prompt) => prompt.querySelector(".words :is(.picture, .badge)"));
  const key = begin(queued.map((prompt) => prompt.dataset.queued).join("\n\n"), hasFiles);
  return receive(key, post(key, action));
}

/** What the action that led to this page had to say. */
const carriedNotice = load("notice");
if (carriedNotice) toast(carriedNotice, false, true);
save("notice", "");

for (const event of ["beforeunload", "pagehide"]) addEventListener(event, () => (isLeaving = true));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

/** @type {(element: HTMLElement, fields?: object) => Promise<void>} */
async function actFor(element, fields) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  const hadFocus = element.contains(document.activeElement) && element.closest("#foot");
  const choices = element.hasAttribute("data-with-choices") ? chosen() : {};
  const isDone = await act({ ...JSON.parse(element.dataset.action ?? "{}"), ...choices, ...fields });
  element.ariaBusy = null;
  const isAsking = one("#question").hasChildNodes();
  if (isDone && hadFocus && !isAsking && matchMedia("(pointer: fine)").matches) one("#composer textarea").focus();
}

/** Typed text replaces a single choice, and is added to multiple choices. @param {HTMLFieldSetElement} question */
function answerTo(question) {
  const inputs = [...question.querySelectorAll("input")];
  const typed = inputs.at(-1)?.value.trim();
  const checked = inputs.filter((input) => input.checked && !(typed && input.type === "radio"));
  return [...checked.map((input) => input.value), ...(typed ? [typed] : [])];
}

/** Enter goes on to the next question that has no answer, and sends the form only when each has one. @param {KeyboardEvent} event */
function enterInQuestion(event) {
  const field = event.target;
  if (event.key !== "Enter" || event.isComposing || !(field instanceof HTMLInputElement)) return;
  const open = [...(field.form?.querySelectorAll("fieldset") ?? [])].filter((it) => !answerTo(it).length);
  if (!open.length) return;
  event.preventDefault();
  const next = open.find((it) => field.compareDocumentPosition(it) & Node.DOCUMENT_POSITION_FOLLOWING) ?? open[0];
  next.querySelector("input")?.focus();
}

function cancelQuestion() {
  one("#question").replaceChildren();
  if (matchMedia("(pointer: fine)").matches) one("#composer textarea").focus();
}

one('[data-region="dock"]').addEventListener("keydown", enterInQuestion);
onClick("#question [data-cancel]", cancelQuestion);
one("#question").addEventListener("keydown", ({ key }) => key === "Escape" && cancelQuestion());
onClick("#more :is([data-action], [data-job], [data-tab])", () => one("#more").hidePopover());
onClick("a[data-merged]", (link) => moveUnsent(link.dataset.merged ?? "", link.getAttribute("href") ?? ""));
// The second click of a double click may land on a button that has only just appeared.
onClick("button[data-action]", (button, { detail }) => detail <= 1 && actFor(button));
onClick(".ask button", (_, click) => click.detail > 1 && click.preventDefault());

// A held key must not go on to press whatever gets the focus next.
document.addEventListener(
  "keydown",
  (event) => {
    const presses =
      event.key === "Enter" ? !event.shiftKey : event.key === " " && event.target instanceof HTMLButtonElement;
    if (!event.repeat || !presses) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

new MutationObserver((changes) => {
  const blocks = changes.flatMap((change) => [...change.addedNodes]).filter((node) => node instanceof Element);
  for (const button of blocks.flatMap((block) => [...block.querySelectorAll(".ask button[data-action]")])) {
    button.toggleAttribute("disabled", true);
    setTimeout(() => button.toggleAttribute("disabled", false), CARD_DELAY_MS);
  }
}).observe(one('[data-region="dock"]'), { childList: true });

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!form.dataset.action) return;
  actFor(form, {
    ...Object.fromEntries(new FormData(form)),
    answers: [...form.querySelectorAll("fieldset")].map(answerTo),
  });
});
