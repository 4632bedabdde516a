// The last screen. The server gives a code only once everything is saved.

import { $, sentence, setProse, showScreen } from "../dom.js";

const WORDS = {
  completed: ["Thank you", "Your answers are saved."],
  declined: ["Thank you for looking", "Nothing about you was stored."],
  withdrawn: ["You have withdrawn", "Your answers were erased."],
  rejected: ["The study has ended early", "Too many attention checks were missed."],
  turned_away: ["You can’t take part", "Nothing about you was stored. If a platform sent you, go back to it with this code, and return the study there."],
};

/** `reason` says why somebody was turned away. */
export function showEnding({ outcome, withdrawn, code, completion_url, survey_url, debrief }, reason) {
  const [title, lead] = WORDS[withdrawn ? "withdrawn" : outcome];
  const stands = withdrawn && outcome !== "withdrawn" && "That doesn’t change your code.";
  $("#ending h1").textContent = title;
  $("#ending .lead").textContent = [reason && sentence(reason), lead, stands, survey_url && "Please fill in the survey before you leave."].filter(Boolean).join(" ");
  setProse($("#ending .prose"), debrief);
  $("#code code").textContent = code;
  for (const [link, url] of [[$("#survey"), survey_url], [$("#complete"), completion_url]]) {
    Object.assign(link, { hidden: !url, href: url ?? "" });
  }
  showScreen("ending", !withdrawn && ["completed", "rejected"].includes(outcome));
}
