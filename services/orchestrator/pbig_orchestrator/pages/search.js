// The screen that asks "which is closer?".

import { readCondition, showAttributes } from "./attributes.js";
import { $, ask, countAnswers, element, showScreen } from "./dom.js";
import { openEarlier } from "./earlier.js";
import { setPicture, showFilmstrip } from "./pictures.js";
import { refine } from "./refine.js";
import { pauseForGlance } from "./taps.js";

const SHORTCUTS = { arrowdown: "#equal", e: "#equal", arrowup: "#neither", n: "#neither", u: "#undo", b: "#mark", f: "#refine" };
const ADVICE = {
  searching: "",
  settled: "More answers will add little. Fine-tune or finish.",
  stuck: "Lately no closer. Pick the less wrong one, or finish.",
};

// Nobody has seen the pictures yet, so in a study a key this soon was meant for the query before.
const TOO_SOON_MS = 150;

let asked = {};

export function showSearch(session) {
  const { view } = session;
  const { revision } = view;
  if (asked.id !== view.query.id) {
    asked = { id: view.query.id, at: performance.now() };
    pauseForGlance();
  }
  $("dialog[open]:is(#correct-dialog, #earlier-dialog, #refine-dialog, #finish-dialog)")?.close();
  showChoices(session);
  showProgress(view.progress);
  setPicture($("#estimate"), view.estimate);
  $("#estimate").hidden = !view.estimate;
  setPicture($("#target"), view.target);
  setPicture($("#best"), view.best);
  $("#target").hidden = !view.target;
  $("#best .vacant").hidden = Boolean(view.best);
  $("#count").textContent = countAnswers(view.answers);
  $("#undo").ariaDisabled = String(!view.can_undo);
  $("#correct").hidden = view.attributes.length === 0 || Boolean(view.study);
  $("#spoken").textContent = `Question ${view.answers + 1}.${view.best ? " A picture is marked as best." : ""} ${ADVICE[view.progress?.state] ?? ""}`;

  $("#equal").onclick = answerWith(session, "equal");
  $("#neither").onclick = answerWith(session, "neither");
  $("#undo").onclick = () => view.can_undo && session.change("/undo", { revision });
  $("#mark").onclick = () => session.change("/best", { revision });
  $("#correct").onclick = () => correctAttributes(session);
  $("#refine").onclick = () => view.progress && refine(session);
  $("#finish").onclick = () => finish(session);
  showScreen("search", true);
  showFilmstrip($("#filmstrip"), view.filmstrip, !view.study && ((estimate) => openEarlier(session, estimate)));
}

function showProgress(progress) {
  $("#progress").hidden = !progress;
  if (!progress) return;
  $("#progress").className = progress.state;
  $("#progress progress").value = progress.value;
  $("#advice").textContent = ADVICE[progress.state] || `${Math.round(100 * progress.value)}% of the uncertainty is gone`;
}

/** The buttons outlast a query, so the focus stays where it was. Only their pictures change. */
function showChoices(session) {
  const { images } = session.view.query;
  const choices = $("#choices");
  const pair = images.length === 2;
  $("#question").textContent = `Which is ${pair ? "closer" : "closest"}${session.view.target ? " to the target" : ""}?`;
  if (choices.children.length !== images.length) {
    choices.dataset.count = images.length;
    choices.className = pair ? "" : "gallery";
    $("#equal span").textContent = pair ? "About equal" : "All about equal";
    $("#neither span").textContent = pair ? "Neither" : "None is close";
    choices.replaceChildren(...images.map((_, i) => choiceButtons(i, pair)));
  }
  images.forEach((url, i) => {
    const [button, star] = choices.children[i].children;
    $("img", button).replaceWith(Object.assign(session.image(url), { alt: "" }));
    button.onclick = answerWith(session, i);
    star.onclick = answerWith(session, i, { best: true });
  });
}

function choiceButtons(index, pair) {
  const name = pair ? `the ${["left", "right"][index]} picture` : `picture ${index + 1}`;
  const key = element("kbd", {}, pair ? "←→"[index] : String(index + 1));
  const choose = element(
    "button",
    {
      className: "choice",
      ariaLabel: `This one: ${name}`,
      ariaKeyShortcuts: `${index + 1}${pair ? [" ArrowLeft", " ArrowRight"][index] : ""}`,
    },
    element("img"),
    element("span", {}, pair ? "This one" : "", key),
  );
  const title = "Closer, and the best so far";
  return element("div", {}, choose, element("button", { className: "star", title, ariaLabel: `${title}: ${name}` }, "☆"));
}

function answerWith(session, choice, { best = false } = {}) {
  const { revision, query } = session.view;
  return async ({ currentTarget: button, detail: clicks, pointerType }) => {
    // The person's own system may allow a double click longer than taps.js does.
    if (session.busy || (clicks === 2 && pointerType !== "touch")) return;
    const milliseconds = Math.round(performance.now() - asked.at);
    if (session.view.study && milliseconds < TOO_SOON_MS) return;
    button.classList.add("chosen");
    if (!best || (await session.change("/best", { revision, choice }))) {
      await session.change("/answers", { query_id: query.id, choice, milliseconds });
    }
    button.classList.remove("chosen");
  };
}

async function correctAttributes(session) {
  const { attributes, condition, revision } = session.view;
  const chips = $("#correct-dialog .attributes");
  showAttributes(chips, attributes, condition);
  if (await ask($("#correct-dialog"))) session.change("/condition", { revision, condition: readCondition(chips) });
}

async function finish(session) {
  const { best, estimate, revision } = session.view;
  const dialog = $("#finish-dialog");
  const two = Boolean(best) && best.image !== estimate.image;
  $("#finish-title").textContent = two ? "Finish with which picture?" : "Finish with this picture?";
  $("[value=best]", dialog).hidden = !two;
  setPicture($("[value=best]", dialog), best);
  setPicture($("[value=estimate]", dialog), estimate);
  const keep = await ask(dialog);
  if (keep) session.change("/finish", { revision, keep });
}

addEventListener("keydown", (event) => {
  if ($("#search").hidden || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const choices = document.querySelectorAll(`#choices .${event.shiftKey && key.startsWith("arrow") ? "star" : "choice"}`);
  const index = choices.length === 2 && { arrowleft: 1, arrowright: 2 }[key];
  const button = choices[(index || Number(key)) - 1] ?? (Object.hasOwn(SHORTCUTS, key) && $(SHORTCUTS[key]));
  // A held key, Enter included, counts once.
  if (button || (event.repeat && key === "enter")) event.preventDefault();
  if (button && !event.repeat && (button.offsetParent || button.matches(".star"))) button.click();
});
