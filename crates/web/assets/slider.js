// The controls of the replay.
/* global one, onClick */
/* exported slider, whenSliderMoves */

/** @type {HTMLInputElement} */
const slider = one("#slider");

/** @param {(point: number, isEnd: boolean) => void} listener */
function whenSliderMoves(listener) {
  const moved = () => {
    const isEnd = slider.value === slider.max;
    /** @type {HTMLButtonElement} */ (one("#latest")).disabled = isEnd;
    // What the move brings is at the end.
    for (const box of [one("#scroller"), one('[data-panel="tree"] #panel')]) box?.scrollTo(0, box.scrollHeight);
    listener(slider.valueAsNumber, isEnd);
  };
  slider.addEventListener("input", moved);
}

/** A button's move has the same events as one by hand. @param {number} point */
function moveSlider(point) {
  slider.valueAsNumber = point;
  for (const type of ["input", "change"]) slider.dispatchEvent(new Event(type));
}

onClick("[data-step]", ({ dataset }) => moveSlider(slider.valueAsNumber + Number(dataset.step)));
onClick("#latest", () => {
  slider.focus();
  moveSlider(Number(slider.max));
});
