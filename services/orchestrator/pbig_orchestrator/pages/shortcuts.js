// The search screen's keys. Each presses a button, and does nothing if that button isn't on offer.

import { $ } from "./dom.js";

const BUTTONS = {
  arrowdown: "#equal",
  e: "#equal",
  arrowup: "#neither",
  n: "#neither",
  c: "#unsure",
  p: "#one-part",
  u: "#undo",
  b: "#mark",
  f: "#refine",
};

addEventListener("keydown", (event) => {
  if ($("#search").hidden || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const starred = event.shiftKey && key.startsWith("arrow");
  const choices = document.querySelectorAll(starred ? "#choices .star:not([hidden])" : "#choices .choice");
  const index = choices.length === 2 && { arrowleft: 1, arrowright: 2 }[key];
  const button = choices[(index || Number(key)) - 1] ?? (Object.hasOwn(BUTTONS, key) && $(BUTTONS[key]));
  // A held key, Enter included, counts once.
  if (button || (event.repeat && key === "enter")) event.preventDefault();
  if (button && !event.repeat && (button.offsetParent || button.matches(".star"))) button.click();
});
