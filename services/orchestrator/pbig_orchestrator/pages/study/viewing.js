// The target that is shown only once, and the wait after it. The server decides when each is over.

import { $, showScreen } from "../dom.js";

const frame = $("#viewing .pictures");
let countdown;
let asked = false; // For the target, which starts its time.
let seen = null; // How long it has been on screen, in milliseconds, as a function.

/** Whether this page asked for the target and never got it. It is true once, and is reported. */
export function missedTarget(session) {
  const missed = asked && session.view.study.viewed_seconds === null;
  if (missed) session.report("/viewing", { milliseconds: 0 });
  asked = false;
  return missed;
}

export async function showViewing(session) {
  const { study, target } = session.view;
  if (study.stage === "waiting") return count(session, "Please wait", study.seconds, untilSearch);
  const began = performance.now();
  if (!frame.firstChild && !(await putUp(session, target))) return;
  // Nothing more is asked of the network first: the time is running, and it may be down.
  const left = study.seconds === null ? study.viewing_seconds : study.seconds - elapsed(began) / 1000;
  count(session, "Remember this picture", left, (seconds) => `${seconds} s left`);
}

const elapsed = (since) => Math.round(performance.now() - since);

function putUp(session, target) {
  asked = true;
  return session.guard(async () => {
    const image = await session.decode(target.image);
    frame.replaceChildren(Object.assign(image, { alt: "The target" }));
    const [before, began] = [1000 * session.view.study.viewed_seconds, performance.now()];
    seen = () => Math.round(before) + Math.max(elapsed(began), 1);
    asked = false;
    report(session);
    addEventListener("pagehide", () => report(session), { signal: session.signal });
  });
}

function report(session) {
  return seen && session.report("/viewing", { milliseconds: seen() });
}

/** Takes the target off the screen. Resolves once the server knows how long it was there. */
export function takeDown(session) {
  clearInterval(countdown);
  frame.replaceChildren();
  const reported = report(session);
  seen = null;
  return reported;
}

function untilSearch(seconds) {
  const time = seconds > 90 ? `${Math.ceil(seconds / 60)} minutes` : `${seconds} s`;
  const at = new Date(Date.now() + 1000 * seconds).toLocaleString();
  const later = seconds > 300 ? ` You can close this page, and open its link again at ${at}.` : "";
  return `The search begins in ${time}.${later}`;
}

function count(session, title, seconds, words) {
  const ends = performance.now() + 1000 * seconds;
  const tick = async () => {
    const left = Math.max(Math.ceil((ends - performance.now()) / 1000), 0);
    $("#viewing .lead").textContent = words(left);
    if (left > 0 && !session.signal.aborted) return;
    await takeDown(session);
    session.refresh();
  };
  $("#viewing h1").textContent = title;
  showScreen("viewing", true);
  clearInterval(countdown);
  countdown = setInterval(tick, 100);
  tick();
}
