// The short message over the page. One that says "wait" lasts exactly as long as its wait.

const SLOW_MS = 1500;

const notice = document.querySelector("#notice");
const waits = new Set();
let message = "";
let timer;

function show() {
  notice.textContent = message || [...waits].at(-1)?.text || "";
}

export function notify(text, seconds = 4) {
  clearTimeout(timer);
  message = text;
  show();
  if (text) timer = setTimeout(() => notify(""), seconds * 1000);
}

/** Shows `text` until the function that it returns is called, or `signal` aborts. */
export function notifyWait(text, signal) {
  const wait = { text };
  const end = () => {
    signal.removeEventListener("abort", end);
    if (waits.delete(wait)) show();
  };
  if (signal.aborted) return end;
  signal.addEventListener("abort", end);
  waits.add(wait);
  notify("");
  return end;
}

/** Resolves as `work` does. If that takes long enough to be noticed, it shows `text` meanwhile. */
export async function notifyIfSlow(work, text, signal) {
  let end;
  const soon = setTimeout(() => {
    if (waits.size === 0) end = notifyWait(text, signal);
  }, SLOW_MS);
  try {
    return await work;
  } finally {
    clearTimeout(soon);
    end?.();
  }
}

/** Puts the message in front of a dialog that has just opened, where the browser can. */
export function raiseNotice() {
  if (!notice.showPopover) return;
  notice.popover = "manual";
  notice.togglePopover(false);
  notice.showPopover();
}
