// A page whose points the server draws. It polls, so that any replica can answer.
/* global one, patch, showConnection, slider, view, whenSliderMoves, whenViewChanges */

const POLL_MS = 1000;
const SLOWEST_POLL_MS = 5000;
const PATIENCE_MS = 150_000;

let isStale = false;
let wake = () => {};

function viewIsStale() {
  isStale = true;
  wake();
}

/** False if the page is being left. @param {boolean} isWhole */
async function fetchView(isWhole) {
  const { session, at, last, panel, events, revision } = view;
  const fields = Object.entries({ session, at, last, panel, revision, since: isWhole ? null : events });
  const query = new URLSearchParams(fields.flatMap(([key, value]) => (value == null ? [] : [[key, String(value)]])));
  const options = { signal: AbortSignal.timeout(PATIENCE_MS), redirect: /** @type {const} */ ("manual") };
  const response = await fetch(`${location.pathname}/view?${query}`, options);
  // The share was revised or is gone, or the sign-on has ended. The page's own address knows what to do about it.
  if (response.type === "opaqueredirect" || [205, 401, 403, 404].includes(response.status)) {
    document.body.replaceChildren();
    location.reload();
    return false;
  }
  if (!response.ok) throw new Error(`status ${response.status}`);
  if (response.status === 204) return true;
  const update = await response.json();
  if (!patch(update.regions)) isStale = true;
  view.events = update.events;
  slider.max = update.events;
  if (view.at == null) slider.value = slider.max;
  return true;
}

async function follow() {
  for (let pause = POLL_MS; ; pause = Math.min(pause * 1.2, SLOWEST_POLL_MS)) {
    if (!isStale) await new Promise((resolve) => setTimeout((wake = () => resolve(null)), pause));
    const [isWhole, events] = [isStale, view.events];
    if (document.hidden && !isWhole) continue;
    isStale = false;
    try {
      if (!(await fetchView(isWhole))) return;
      showConnection("");
      if (view.events !== events) pause = POLL_MS / 2;
    } catch {
      showConnection("The connection is lost. Trying again…");
      await new Promise((resolve) => setTimeout(resolve, pause));
      isStale ||= isWhole;
    }
  }
}

whenViewChanges(viewIsStale);
whenSliderMoves((point, isEnd) => {
  view.at = isEnd ? null : point;
  viewIsStale();
});
slider.addEventListener("change", () => {
  const address = new URL(location.href);
  if (view.at == null) address.searchParams.delete("at");
  else address.searchParams.set("at", String(view.at));
  history.replaceState(null, "", address);
});
document.addEventListener("visibilitychange", () => wake());

// A whole session is read from its start. Of a long or running one, the end is the news.
if (view.at != null || one(".earlier, .working")) {
  for (const box of [one("#scroller"), one("#panel")]) box.scrollTop = box.scrollHeight;
}
follow();
