// Suggests whole descriptions under a field as the person types: a combobox, as WAI-ARIA describes it.

import { element } from "./dom.js";

const RESTING_MS = 120;

/** Suggestions are only a help, so a failure is neither told nor tried again. */
async function fetchCompletions(model, text, signal) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ text }),
    signal,
  };
  try {
    return (await (await fetch(`v1/models/${model}/completions`, request)).json()).completions ?? [];
  } catch {
    return [];
  }
}

/** Gives a function that takes the name of the model to ask. With none, the field is a plain one. */
export function suggest(field, list) {
  let model;
  let timer;
  let request;
  let active = -1; // The field itself.

  function activate(index) {
    active = index;
    for (const option of list.children) option.ariaSelected = String(option === list.children[active]);
    setAttribute(field, "aria-activedescendant", list.children[active]?.id);
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function show(texts) {
    const option = (text, i) =>
      element("li", { id: `${list.id}-${i}`, role: "option", dir: "auto", onclick: () => take(text) }, text);
    list.replaceChildren(...texts.map(option));
    list.hidden = texts.length === 0;
    setAttribute(field, "aria-expanded", model && String(!list.hidden));
    activate(-1);
    // Where both don't fit, as above a phone's keyboard, the field stays in view.
    if (!list.hidden) for (const node of [list, field]) node.scrollIntoView({ block: "nearest" });
  }

  function cancel() {
    clearTimeout(timer);
    request?.abort();
  }

  function close() {
    cancel();
    show([]);
  }

  /** A suggestion may be only a beginning, so others follow it. */
  function take(text) {
    field.value = text;
    show([]);
    ask();
  }

  /** The list stays until the reply, so that it doesn't flicker. Enter takes nothing from it meanwhile. */
  function ask() {
    if (!model || !field.value.trim()) return close();
    cancel();
    activate(-1);
    request = new AbortController();
    const { signal } = request;
    timer = setTimeout(async () => {
      const texts = await fetchCompletions(model, field.value, signal);
      if (!signal.aborted) show(texts.filter((text) => text !== field.value));
    }, RESTING_MS);
  }

  function onKey(event) {
    // These keys are an input method's while it composes. Safari marks its last one only by the code.
    if (event.isComposing || event.keyCode === 229) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const places = list.children.length + 1;
    if (event.key === "Enter" && active >= 0) {
      event.preventDefault();
      take(list.children[active].textContent);
    } else if (["Enter", "Escape", "Tab"].includes(event.key)) {
      close();
    } else if (step && !list.hidden) {
      event.preventDefault();
      cancel();
      activate(((active + 1 + step + places) % places) - 1);
    } else if (step > 0) {
      ask();
    }
  }

  // A phone's keyboard composes every word, so typing asks even then.
  field.addEventListener("input", ask);
  field.addEventListener("keydown", onKey, { capture: true });
  list.onmousedown = (event) => event.preventDefault(); // The field keeps the focus, and a phone its keyboard.
  // Closing on blur would move the control below from under the pointer, before its click.
  addEventListener("click", (event) => event.target === field || event.composedPath().includes(list) || close());

  return (name) => {
    model = name;
    const attributes = { role: "combobox", "aria-autocomplete": "list", "aria-controls": list.id, autocomplete: "off" };
    for (const [attribute, value] of Object.entries(attributes)) setAttribute(field, attribute, model && value);
    close();
  };
}

function setAttribute(node, name, value) {
  if (value) node.setAttribute(name, value);
  else node.removeAttribute(name);
}
