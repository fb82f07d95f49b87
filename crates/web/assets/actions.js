// Sends what buttons and forms ask for.
/* global causeOf, connect, draftKey, moveChoices, one, offerDraft, onClick, returnDraft, toast, view */
/* exported act */

const BUSY = 409;
/** How long a new card's buttons are disabled, so that a click meant for something else does not answer it. */
const CARD_DELAY_MS = 500;

/** False if it was refused, which the user has then been told. @param {object} action */
async function act(action) {
  let outcome;
  try {
    const response = await fetch("/web/act", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ ...action, session: view.session }),
    });
    if (response.ok) outcome = await response.json();
    else toast(await causeOf(response), true).classList.toggle("while-busy", response.status === BUSY);
  } catch {
    toast("Cairn does not answer. Check that it is still running, and try again.", true);
  }
  if (!outcome) return false;
  if (outcome.created) {
    view.session = outcome.created;
    moveChoices(`/web/session/${outcome.created}`);
    history.replaceState(null, "", `/web/session/${outcome.created}`);
    connect();
  }
  // Any other action also closes a question that is still open.
  one("#question").innerHTML = outcome.question ?? "";
  if (outcome.question) one("#question button").focus();
  if (outcome.notice) toast(outcome.notice);
  if (outcome.draft && outcome.go) sessionStorage.setItem(draftKey(outcome.go), outcome.draft);
  else if (outcome.draft) offerDraft(outcome.draft);
  if (outcome.withdrawn) returnDraft(outcome.withdrawn);
  if (outcome.go) location.assign(outcome.go);
  return true;
}

/** @type {(element: HTMLElement, fields?: object) => Promise<void>} */
async function actFor(element, fields) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  const hadFocus = element.contains(document.activeElement) && element.closest("#foot");
  const isDone = await act({ ...JSON.parse(element.dataset.action ?? "{}"), ...fields });
  element.ariaBusy = null;
  const isAsking = one("#question").hasChildNodes();
  if (isDone && hadFocus && !isAsking && matchMedia("(pointer: fine)").matches) one("#composer textarea").focus();
}

/** What is typed stands in for a single choice, and adds to several. @param {HTMLFieldSetElement} question */
function answerTo(question) {
  const inputs = [...question.querySelectorAll("input")];
  const typed = inputs.at(-1)?.value.trim();
  const chosen = inputs.filter((input) => input.checked && !(typed && input.type === "radio"));
  return [...chosen.map((input) => input.value), ...(typed ? [typed] : [])];
}

function cancelQuestion() {
  one("#question").replaceChildren();
  if (matchMedia("(pointer: fine)").matches) one("#composer textarea").focus();
}

onClick("#question [data-cancel]", cancelQuestion);
one("#question").addEventListener("keydown", ({ key }) => key === "Escape" && cancelQuestion());
onClick("#more [data-action]", () => one("#more").hidePopover());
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
