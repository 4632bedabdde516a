// A text-to-image model's prompt: its field on the first screen, and its line on the later ones.

import { $ } from "./dom.js";
import { text } from "./text.js";

const MOST_BYTES = 500;
const field = $("#prompt-text");

/** Says what is wrong with the prompt, beside it. With no fault, the hint is back. */
export function showFault(fault) {
  $("#prompt-note").textContent = fault || text("prompt.hint");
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
  const prompt = typedPrompt();
  const bytes = new TextEncoder().encode(prompt).length;
  if (prompt === "") showFault(text("prompt.empty"));
  else if (bytes > MOST_BYTES) showFault(text("prompt.too-long", { bytes, most: MOST_BYTES }));
  return prompt !== "" && bytes <= MOST_BYTES;
}

export function showPrompt(screen, prompt) {
  $(".prompt", screen).hidden = !prompt;
  $(".prompt bdi", screen).textContent = prompt;
}

field.oninput = () => showFault();
field.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing || event.defaultPrevented) return;
  event.preventDefault();
  field.form.requestSubmit();
};
