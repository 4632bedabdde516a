// The last screen. The server gives a code only once everything is saved.

import { $, setProse, showScreen } from "../dom.js";

const WORDS = {
  completed: ["Thank you", "Your answers are saved."],
  declined: ["Thank you for looking", "Nothing about you was stored."],
  withdrawn: ["You have withdrawn", "Your answers were erased."],
  rejected: ["The study has ended early", "Too many attention checks were missed."],
  abandoned: ["Your place has lapsed", "You were away for a while, and the study has gone on without you."],
};

export function showEnding({ outcome, code, completion_url, survey_url, debrief }) {
  const [title, lead] = WORDS[outcome];
  $("#ending h1").textContent = title;
  $("#ending .lead").textContent = survey_url ? `${lead} Please fill in the survey before you leave.` : lead;
  setProse($("#ending .prose"), debrief);
  $("#code").hidden = !code;
  $("#code code").textContent = code;
  for (const [link, url] of [[$("#survey"), survey_url], [$("#complete"), completion_url]]) {
    Object.assign(link, { hidden: !url, href: url ?? "" });
  }
  showScreen("ending", !["declined", "withdrawn"].includes(outcome));
}
