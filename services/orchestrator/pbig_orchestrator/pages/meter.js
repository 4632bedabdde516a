// The likeness meter: how good the estimate probably is, in words.

import { $, ask } from "./dom.js";

// Each applies from its value up. A value is the chance of picking the person's picture out of 500.
const LEVELS = [
  [0.85, "Probably very close"],
  [0.6, "Probably a good likeness"],
  [0.3, "Probably a rough likeness"],
  [0.05, "Taking shape"],
  [0, "Not enough to go on yet"],
];
const ADVICE = {
  settled: "More answers add little. Fine-tune or finish.",
  stuck: "Lately no closer. Pick the least wrong, or finish.",
};

/** Returns what a screen reader should hear of it. Only somebody who can stop is advised to. */
export function showMeter(progress, canStop) {
  $("#progress").hidden = !progress;
  if (!progress) return "";
  const advice = (canStop && ADVICE[progress.state]) || "";
  const [, level] = LEVELS.find(([least]) => progress.value >= least);
  $("#progress").classList.toggle("advising", Boolean(advice));
  $("#progress progress").value = progress.value;
  $("#progress progress").ariaValueText = level;
  $("#advice").textContent = advice || level;
  $("#explain").onclick = () => explain(progress.value, level);
  return advice || `${level}.`;
}

function explain(value, level) {
  const tenths = Math.min(Math.round(10 * value), 9);
  $("#meter-title").textContent = level;
  $("#meter-dialog b").textContent = tenths ? `about ${tenths} in 10` : "less than 1 in 10";
  ask($("#meter-dialog"));
}
