// Applies the server's live updates to the client's page, and runs the sidebar and its search.
/* global one, onClick, patch, reveal, restoreChoices, showConnection, view, whenViewChanges, formatMessage */
/* global announceEndedJobs, filterCommands, hideJobInput, openOwnCommand */
/* exported causeOf, connect, postJson, toast, NO_ANSWER */

/** Three and a half times the interval of the server's heartbeat. */
const SILENCE_MS = 35_000;
const LONGEST_PAUSE_MS = 3000;
const TOAST_MS = 6000;
const LONGEST_CAUSE = 2000;
const NO_ANSWER = "Cairn does not answer. Check that it is still running, and try again.";

let connection = new AbortController();

/**
 * By default an error, or anything of several lines, stays until it is dismissed.
 * @type {(text: string, isError?: boolean, stays?: boolean) => HTMLElement}
 */
function toast(text, isError = false, stays = isError || text.includes("\n")) {
  const toasts = one("#toasts");
  const element = Object.assign(document.createElement("button"), { title: "Dismiss" });
  element.append(formatMessage(text));
  for (const earlier of [...toasts.children]) if (earlier.textContent === element.textContent) earlier.remove();
  element.classList.toggle("failure", isError);
  // Selecting a link in it also ends with a click.
  element.addEventListener("click", () => {
    const selection = getSelection();
    if (!selection || selection.isCollapsed || !element.contains(selection.anchorNode)) element.remove();
  });
  toasts.append(element);
  if (!stays) setTimeout(() => element.remove(), TOAST_MS);
  return element;
}

/** Why a request failed. An HTML error page from a proxy is not shown. @param {Response} response */
async function causeOf(response) {
  if (response.status === 401) return "Cairn has restarted. Open the link that it printed.";
  const kind = response.headers.get("content-type") ?? "";
  let cause;
  if (kind.includes("json")) {
    const error = await response.json().catch(() => null);
    cause = error?.data?.message ?? error?.message;
  } else if (kind.startsWith("text/plain")) {
    cause = await response.text();
  }
  const isReadable = typeof cause === "string" && /^\s*[^\s<{]/.test(cause);
  return isReadable
    ? cause.slice(0, LONGEST_CAUSE)
    : `Cairn, or a proxy before it, answered with status ${response.status}.`;
}

/** Posts a request about the page's session. @type {(path: string, fields: object, signal?: AbortSignal) => Promise<Response>} */
function postJson(path, fields, signal) {
  const body = JSON.stringify({ ...fields, session: view.session });
  return fetch(path, { method: "POST", headers: { "content-type": "application/json" }, body, signal });
}

/** Returns why the stream ended. @param {AbortSignal} signal */
async function listen(signal) {
  const { session, last, panel, job, branch, race, left, right } = view;
  const fields = Object.entries({ session, last, panel, job, branch, race, left, right });
  const query = new URLSearchParams(fields.flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
  const silence = new AbortController();
  let watchdog = 0;
  try {
    const response = await fetch(`/web/live?${query}`, { signal: AbortSignal.any([signal, silence.signal]) });
    if (!response.ok || !response.body) return await causeOf(response);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ;) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
      const { value } = await reader.read();
      if (value === undefined || signal.aborted) break;
      const frames = (rest + value).split("\n\n");
      rest = frames.pop() ?? "";
      for (const frame of frames) {
        const update = JSON.parse(frame.slice("data:".length));
        if (!patch(update.regions)) return "Catching up…";
        view.last = update.last;
        if (!update.isBusy) for (const outdated of document.querySelectorAll("#toasts .while-busy")) outdated.remove();
        for (const notice of update.notices) toast(notice);
        announceEndedJobs(update.endedJobs);
        hideJobInput(update.hidesInput);
        openOwnCommand(update.terminals);
        if (update.regions.choices) restoreChoices();
        filterCommands();
        showConnection("");
      }
    }
  } catch {
    // A failed stream gets the same message as one that ended.
  } finally {
    clearTimeout(watchdog);
    silence.abort();
  }
  return "The connection is lost. Trying again…";
}

/** Browsers allow six connections to a server, so a hidden tab closes its stream. */
async function connect() {
  connection.abort();
  const { signal } = (connection = new AbortController());
  for (let pause = 250; !signal.aborted && !document.hidden; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const problem = await listen(signal);
    if (!signal.aborted) showConnection(problem);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** @type {HTMLInputElement} */
const search = one("#search");
let searching = new AbortController();

search.addEventListener("input", async () => {
  searching.abort();
  const { signal } = (searching = new AbortController());
  const words = search.value.trim();
  try {
    if (words) {
      const response = await fetch(`/web/search?${new URLSearchParams({ words })}`, { signal });
      if (!response.ok) throw new Error(await causeOf(response));
      patch(await response.json());
    }
    one("#sidebar").classList.toggle("searching", Boolean(words));
  } catch (error) {
    if (!signal.aborted) toast(`The search failed: ${/** @type {Error} */ (error).message}`, true);
  }
});

/** Marks the first search word in a message, expands its section, and scrolls to it. @param {URLSearchParams} query */
function revealHit(query) {
  const message = query.get("message") ?? "";
  reveal(message);
  const words = query.get("words")?.match(/[\p{L}\p{N}]+/gu);
  if (!words) return;
  const blocks = [...document.querySelectorAll(`#scroller [data-message~="${CSS.escape(message)}"]`)];
  // The whole phrase is tried first.
  for (const pattern of [words.join("[^\\p{L}\\p{N}]*"), ...words]) {
    for (const text of blocks.flatMap((block) => [...block.querySelectorAll(".prose, .words")])) {
      for (const walker = document.createTreeWalker(text, NodeFilter.SHOW_TEXT); walker.nextNode();) {
        const found = new RegExp(pattern, "iu").exec(walker.currentNode.textContent ?? "");
        if (!found) continue;
        const [range, mark] = [new Range(), document.createElement("mark")];
        range.setStart(walker.currentNode, found.index);
        range.setEnd(walker.currentNode, found.index + found[0].length);
        range.surroundContents(mark);
        mark.closest("details")?.setAttribute("open", "");
        return mark.scrollIntoView({ block: "center" });
      }
    }
  }
}

/** @param {boolean} isOpen */
function showSidebar(isOpen) {
  one("#menu").ariaExpanded = String(isOpen);
  if (isOpen) one("#sidebar a").focus();
}

onClick("#scroller, #panel, #foot, #sidebar [data-action]", () => showSidebar(false));
onClick("#menu", (menu) => showSidebar(menu.ariaExpanded !== "true"));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") showSidebar(false);
  if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    showSidebar(true);
    search.focus();
  }
});

whenViewChanges(connect);
document.addEventListener("visibilitychange", connect);
if (!view.race) one("#scroller").scrollTop = one("#scroller").scrollHeight;
revealHit(new URLSearchParams(location.search));
connect();
