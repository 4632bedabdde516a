// Draws whichever stage the server says a participant is at. No progress is kept in the browser.

import { Problem } from "../api.js";
import { chip } from "../attributes.js";
import { $, ask, setProse, showMessage, showScreen } from "../dom.js";
import { startFromPicture } from "../framing.js";
import { notify } from "../notice.js";
import { setPicture } from "../pictures.js";
import { showSearch } from "../search.js";
import { Session } from "../session.js";
import { pauseForGlance } from "../taps.js";
import { showEnding } from "./ending.js";
import { reportPresence } from "./presence.js";
import { missedTarget, showViewing, takeDown } from "./viewing.js";

const MISSED = "The connection failed while it was being sent, and it can’t be shown again. That isn’t your fault, and the researcher is told. Please go on as well as you can.";

export const instructions = (invitation) => [invitation.instructions || invitation.task];

/** Shows some text, and resolves when its button is pressed. */
export function brief(title, texts, action, inSession = false) {
  $("#briefing h1").textContent = title;
  setProse($("#briefing .prose"), ...texts);
  $("#briefing button").textContent = action;
  showScreen("briefing", inSession);
  pauseForGlance();
  return new Promise((resolve) => ($("#briefing button").onclick = resolve));
}

export function takePart({ id, token }, invitation, signal) {
  let before;
  const draw = async (session) => {
    const { stage, preview } = session.view.study;
    const practised = before === "practice" && stage === "search";
    before = stage;
    $("#study-name").textContent = `${preview ? "Preview: " : ""}${invitation.name}`;
    if (!["ready", "viewing"].includes(stage)) {
      takeDown(session);
      if (missedTarget(session)) await brief("The picture didn’t reach you", [MISSED], "Go on", true).then(() => session.refresh());
    }
    if (practised) await brief("That was the practice", ["The study itself begins now."], "Begin", true);
    STAGES[session.view.study.stage](session);
  };
  const session = new Session(id, token, signal, draw);
  session.onGone = () => end(session);

  setProse($("#help-dialog .prose"), ...instructions(invitation));
  $("#help").onclick = () => ask($("#help-dialog"));
  $("#withdraw").onclick = async () => {
    if (await ask($("#withdraw-dialog"))) session.guard(async () => showEnding(await session.request("POST", "/withdraw")));
  };
  reportPresence(session);
  return session.refresh();
}

async function end(session) {
  try {
    showEnding(await session.request("GET", "/ending"));
  } catch (error) {
    if (error instanceof Problem) showMessage("This study can’t be opened", error.message);
    else if (!session.signal.aborted) throw error;
  }
}

function search(session) {
  const { query, answers, study, revision, estimate, target } = session.view;
  const judging = query.question.kind === "identify";
  showSearch(session);
  const count = `${study.wording.round} ${answers + 1} of ${study.budget}`;
  $("#round span").textContent = study.stage === "practice" ? `Practice: ${count.toLowerCase()}` : count;
  Object.assign($("#round progress"), { max: study.budget, value: answers });

  $("#search").classList.toggle("line-up", judging);
  $("#estimate b").textContent = study.wording.estimate;
  $("#equal").hidden = judging;
  $("#search aside").hidden = !estimate && !target && !session.view.progress;
  $("#search .history").hidden = judging || !study.aids.includes("estimate");
  $("#undo").hidden = !study.aids.includes("undo");
  $("#finish").hidden = !study.can_stop;
  $("#finish").onclick = () => session.change("/finish", { revision });
  $("#refine").hidden = !study.aids.includes("sliders") || Boolean(query.instruction);
  $("#begin-with").hidden = !study.aids.includes("upload") || answers > 0;
  if ($("#begin-with").hidden) $("#framing-dialog").close();
  $("#begin-with").onclick = () => beginWithPicture(session);
}

/** Each match restarts the search, so giving up means going back to where it stood. */
function beginWithPicture(session) {
  const match = async (bytes) => {
    if (!(await session.change(`/projections?revision=${session.view.revision}`, bytes))) return;
    const { revision, estimate, can_undo } = session.view;
    const discard = () =>
      can_undo ? session.change("/undo", { revision }) : notify("The search starts from your latest match.");
    return { image: estimate?.image, keep() {}, discard };
  };
  startFromPicture(session.view.query.images[0], match, session.signal);
}

async function ready(session) {
  const words = "You will see the target once, for a short time. Look at it carefully: afterwards you will search for it from memory.";
  await brief("Ready?", [words], "Show the target", true);
  showViewing(session);
}

function rate(session) {
  const { estimate, target, study } = session.view;
  $("#rating h1").textContent = `How close is your result to ${study.wording.target}?`;
  setPicture($("#rated"), estimate, session);
  setPicture($("#rated-target"), target, session);
  $("#rated-target").hidden = !target;
  const form = $("#rating form");
  $(".scale", form).replaceChildren($("legend", form), ...[1, 2, 3, 4, 5, 6, 7].map((n) => chip("likeness", n, false)));
  $("input", form).required = true;
  form.onsubmit = (event) => {
    event.preventDefault();
    session.change("/rating", { likeness: Number(form.elements.likeness.value) });
  };
  showScreen("rating", true);
}

const STAGES = { practice: search, search, ready, viewing: showViewing, waiting: showViewing, rating: rate, ended: end };
