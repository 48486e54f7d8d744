/** On a touch screen, the click comes a moment after the finger has lifted. */
const CLICK_MS = 120;
/** A press whose end the page never hears of must not hold it up for good. */
const LONGEST_PRESS_MS = 3000;

/** Wraps `draw` so that it waits for the end of a press: a button that moves from under the pointer gets no click. */
export function betweenPresses(draw: () => void): () => void {
  let release: number | undefined;
  let isDue = false;

  function drawUnlessHeld(): void {
    isDue = release !== undefined;
    if (!isDue) draw();
  }

  function holdFor(ms: number): void {
    clearTimeout(release);
    release = setTimeout(() => {
      release = undefined;
      if (isDue) drawUnlessHeld();
    }, ms);
  }

  addEventListener('pointerdown', () => holdFor(LONGEST_PRESS_MS), true);
  addEventListener('pointerup', () => holdFor(CLICK_MS), true);
  for (const end of ['click', 'pointercancel']) addEventListener(end, () => holdFor(0), true);
  return drawUnlessHeld;
}
