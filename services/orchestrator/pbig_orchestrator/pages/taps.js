// Keeps the second half of a double click, tap or key press from acting on the next screen.
//
// A button's press is followed by a short pause, and so is a new screen. During it the page takes
// no pointer, and the button that was pressed last takes no key.

const DOUBLE_MS = 500; // What operating systems take for a double click, by default.
const GLANCE_MS = 200; // Nobody has seen a new screen sooner.

const root = document.documentElement;
let until = 0;
let timer;
let pressed;

function pause(milliseconds) {
  const now = performance.now();
  until = Math.max(until, now + milliseconds);
  root.classList.add("paused");
  clearTimeout(timer);
  timer = setTimeout(() => root.classList.remove("paused"), until - now);
}

/** Call it when something appears that a click could act on. A page's first click is never lost. */
export const pauseForGlance = () => pressed && pause(GLANCE_MS);

const isPaused = () => root.classList.contains("paused");

function onClick(event) {
  const control = event.target.closest("button, a, [role=option]");
  // A key, or a script, makes a click with no count.
  const byPointer = event.detail > 0;
  if (isPaused() && (byPointer || (control && control === pressed))) {
    event.preventDefault();
    event.stopPropagation();
  } else if (control) {
    pressed = control;
    pause(DOUBLE_MS);
  }
}

addEventListener("click", onClick, { capture: true });
// It would select text, and take the focus away.
addEventListener("mousedown", (event) => isPaused() && event.preventDefault(), { capture: true });
