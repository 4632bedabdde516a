// A text-to-image model's prompt: its field on the first screen, and its line on the later ones.

import { $ } from "./dom.js";

const MOST_BYTES = 500;
const HINT = "The search finds the picture that you mean by these words. They are kept with it.";
const field = $("#prompt-text");

/** Says what is wrong with the prompt, beside it. With no fault, the hint is back. */
export function showFault(fault) {
  $("#prompt-note").textContent = fault || HINT;
  field.ariaInvalid = String(Boolean(fault));
  if (!fault) return;
  field.focus();
  $("#prompt").scrollIntoView({ block: "nearest" });
}

export function askForPrompt(wanted) {
  $("#prompt").hidden = !wanted;
  $("#prompt").scrollIntoView({ block: "nearest" });
  showFault();
}

export const typedPrompt = () => ($("#prompt").hidden ? undefined : field.value.trim().replace(/\s+/g, " "));

/** Whether a search can start. If it can't, the person is told why. */
export function checkPrompt() {
  const text = typedPrompt();
  const excess = new TextEncoder().encode(text).length - MOST_BYTES;
  if (text === "") showFault("Describe your picture first.");
  else if (excess > 0) showFault(`That is too long: ${MOST_BYTES + excess} bytes, where the limit is ${MOST_BYTES}.`);
  return text !== "" && excess <= 0;
}

export function showPrompt(screen, prompt) {
  $(".prompt", screen).hidden = !prompt;
  $(".prompt bdi", screen).textContent = prompt;
}

field.oninput = () => showFault();
field.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  field.form.requestSubmit();
};
