// Draws whichever stage the server says a participant is at. No progress is kept in the browser.

import { Problem } from "../api.js";
import { chip } from "../attributes.js";
import { $, ask, setProse, showMessage, showScreen } from "../dom.js";
import { startFromPicture } from "../framing.js";
import { notify } from "../notice.js";
import { setPicture } from "../pictures.js";
import { showRefusal } from "../refusals.js";
import { showSearch } from "../search.js";
import { Session } from "../session.js";
import { duration, text } from "../text.js";
import { showEnding } from "./ending.js";
import { instructions, task } from "./instructions.js";
import { reportPresence } from "./presence.js";
import { missedTarget, showViewing, takeDown } from "./viewing.js";

/** Shows some paragraphs, and resolves when their button is pressed. `title` and `action` are keys. */
export function brief(title, paragraphs, action, inSession = false) {
  $("#briefing h1").textContent = text(title);
  setProse($("#briefing .prose"), ...paragraphs);
  $("#briefing button").textContent = text(action);
  $("#briefing").hidden = true; // One briefing after another is a change of screen too.
  showScreen("briefing", inSession);
  return new Promise((resolve) => ($("#briefing button").onclick = resolve));
}

export async function takePart({ id, token }, invitation, signal) {
  const joinedUnder = { ...invitation }; // The study's texts may have been edited since.
  let before;
  const draw = async (session) => {
    const { stage, preview } = session.view.study;
    const practised = before === "practice" && stage !== "practice";
    before = stage;
    $("#study-name").textContent = preview ? text("study.preview", { name: joinedUnder.name }) : joinedUnder.name;
    if (!["ready", "viewing"].includes(stage)) {
      takeDown(session);
      if (missedTarget(session)) await brief("viewing.missed-title", [text("viewing.missed")], "button.go-on", true).then(() => session.refresh());
    }
    if (practised && stage === "search") await brief("practice.over-title", [text("practice.over"), task(joinedUnder)], "practice.begin", true);
    STAGES[session.view.study.stage](session, practised);
  };
  const session = new Session(id, token, signal, draw);
  session.failureTitle = "message.no-study";
  session.onGone = () => end(session);

  $("#help").onclick = () => {
    setProse($("#help-dialog .prose"), ...instructions(joinedUnder, session.view));
    ask($("#help-dialog"));
  };
  $("#withdraw").onclick = async () => {
    $("#withdraw-dialog p").textContent = text($("#ending").hidden ? "withdraw.lead" : "withdraw.lead-after-end");
    if (await ask($("#withdraw-dialog"))) session.guard(async () => showEnding(await session.request("POST", "/withdraw")));
  };
  reportPresence(session);
  if (await session.guard(async () => Object.assign(joinedUnder, await session.request("GET", "/texts")))) await session.refresh();
}

async function end(session) {
  const preview = session.view?.study.preview;
  try {
    showEnding(await session.request("GET", "/ending"), { preview });
  } catch (error) {
    if ([401, 404].includes(error.status)) showMessage(text("message.no-study"), text(preview ? "refusal.expired-preview" : "message.session-gone"));
    else if (error instanceof Problem) showRefusal("message.fault", error);
    else if (!session.signal.aborted) throw error;
  }
}

function search(session) {
  const { query, answers, study, revision, estimate, target } = session.view;
  const judging = query.question.kind === "identify";
  showSearch(session);
  const count = { round: text(study.wording_keys.round), number: answers + 1, total: study.budget };
  $("#round span").textContent = text(study.stage === "practice" ? "study.practice-round" : "study.round", count);
  Object.assign($("#round progress"), { max: study.budget, value: answers });

  $("#search").classList.toggle("line-up", judging);
  $("#estimate b").textContent = text(study.wording_keys.estimate);
  if (judging) $("#estimate img").alt = text(study.wording_keys.estimate);
  $("#equal").hidden = judging;
  $("#search aside").hidden = !estimate && !target && !session.view.progress;
  $("#search .history").hidden = judging || !study.aids.includes("estimate");
  $("#undo").hidden = !study.aids.includes("undo");
  $("#finish").hidden = !study.can_stop;
  $("#finish").onclick = () => session.change("/finish", { revision });
  $("#refine").hidden = !study.aids.includes("sliders") || Boolean(query.instruction);
  $("#begin-with").hidden = !study.can_upload;
  if ($("#begin-with").hidden) $("#framing-dialog").close();
  $("#begin-with").onclick = () => beginWithPicture(session);
}

/** Each match restarts the search, so giving up means going back to where it stood. */
function beginWithPicture(session) {
  const match = async (bytes) => {
    if (!(await session.change(`/projections?revision=${session.view.revision}`, bytes))) return;
    const { revision, estimate, can_undo } = session.view;
    const discard = () =>
      can_undo ? session.change("/undo", { revision }) : notify(text("framing.kept-anyway"));
    return { image: estimate?.image, keep() {}, discard };
  };
  startFromPicture(session.view.query.images[0], match, session.signal);
}

async function ready(session, practised) {
  const words = text("viewing.ready", { time: duration(session.view.study.viewing_seconds) });
  await brief("viewing.ready-title", [practised ? text("practice.over") : "", words], "viewing.show", true);
  showViewing(session);
}

function rate(session) {
  const { estimate, target, study } = session.view;
  $("#rating h1").textContent = text("rating.title", { goal: text(study.wording_keys.target) });
  setPicture($("#rated"), estimate, session);
  setPicture($("#rated-target"), target, session);
  $("#rated-target").hidden = !target;
  const form = $("#rating form");
  $(".scale", form).replaceChildren($("legend", form), ...[1, 2, 3, 4, 5, 6, 7].map((n) => chip("likeness", n, false)));
  // With `required`, the browser would complain in its own language.
  const first = $("input", form);
  first.setCustomValidity(text("rating.missing"));
  form.onchange = () => first.setCustomValidity("");
  form.onsubmit = (event) => {
    event.preventDefault();
    session.change("/rating", { likeness: Number(form.elements.likeness.value) });
  };
  showScreen("rating", true);
}

const STAGES = { practice: search, search, ready, viewing: showViewing, waiting: showViewing, rating: rate, ended: end };
