// The question, its pictures and the answers to it. It is about whole pictures, one part, or an attribute.

import { $, ask, element } from "./dom.js";
import { markPart } from "./marking.js";
import { layOut } from "./sizes.js";
import { pauseForGlance } from "./taps.js";
import { named, text, textParts } from "./text.js";

// Nobody has seen the pictures yet, so in a study a key this soon was meant for the query before.
const TOO_SOON_MS = 150;
const DIGITS = 9; // So many choices have a key.

// The query on the screen: its id, when its last picture appeared, and the part that the person chose, if any.
let asked = {};

export function showQuestion(session) {
  const { query, parts, study } = session.view;
  const focused = $(".stage :focus");
  if (asked.id !== query.id) {
    asked = { id: query.id };
    $("#choices").scrollTop = 0;
  }
  layOut(query);
  const needed = neededFor(session.view);
  const done = needed.filter((url) => session.image(url)).length;
  if (done < needed.length) asked.at = undefined;
  else if (asked.at === undefined) {
    asked.at = performance.now();
    pauseForGlance();
  }
  const failed = needed.some((url) => session.hasFailed(url));
  const wait = isWaiting() && text(failed ? "wait.failed" : "wait.pictures", { done, total: needed.length });
  const part = query.part ?? asked.part;
  const hasParts = parts.length > 0 || Boolean(query.part);
  showHeading(session.view, part, hasParts, wait);
  showChoices(session, part);
  markPart($("#target"), part);

  const pair = query.images.length === 2;
  $("#equal span").textContent = text(pair || study ? "answer.equal" : "answer.all-equal");
  $("#neither span").textContent = text(pair ? "answer.neither" : "answer.none");
  $("#unsure span").textContent = text(query.attribute ? "answer.not-sure" : "answer.unsure");
  for (const verdict of ["equal", "neither", "unsure"]) {
    $(`#${verdict}`).onclick = answerWith(session, verdict);
    $(`#${verdict}`).ariaDisabled = String(isWaiting());
  }
  $("#unsure").hidden = !query.part && !query.attribute;
  $("#one-part").hidden = !hasParts || Boolean(query.part);
  $("#one-part").ariaDisabled = String(Boolean(query.instruction) || isWaiting());
  $("#one-part span").textContent = text(asked.part ? "answer.whole" : "answer.one-part");
  $("#one-part").onclick = () => query.instruction || switchSubject(session);
  if (focused && !focused.offsetParent) $("#question").focus({ preventScroll: true });
}

const isWaiting = () => asked.at === undefined;

/** The pictures that an answer must wait for. Participants all answer with the same in view. */
function neededFor({ query, target, estimate, study }) {
  const images = query.attribute && !study ? [] : query.images; // Words need no samples.
  return [...images, target?.image, study && estimate?.image].filter(Boolean);
}

function questionFor({ query, target, study }) {
  const pair = query.images.length === 2;
  const goal = target ? "goal.target" : study?.wording_keys.target;
  if (query.attribute) return text("question.samples", { goal: text(goal ?? "goal.in-mind") });
  if (!goal) return text(pair ? "question.closer" : "question.closest");
  const usual = pair ? "question.closer-to" : "question.closest-to";
  return text(study?.wording_keys.question ?? usual, { goal: text(goal) });
}

function subjectOf(part, attribute) {
  if (attribute) return [text("question.attribute", { attribute: named("attribute", attribute.name) })];
  return part
    ? textParts("question.part", { part: element("mark", {}, named("part", part.name)) })
    : [text("question.whole")];
}

function showHeading(view, part, hasParts, wait) {
  if (wait) {
    asked.waited = true;
    $("#subject").replaceChildren();
    $("#asked").textContent = $("#spoken-subject").textContent = wait;
    $("#question").className = "waiting";
    return;
  }
  const instruction = view.query.instruction_key && text(view.query.instruction_key);
  const { attribute } = view.query;
  const before = $("#subject").textContent;
  const { waited } = asked;
  $("#subject").replaceChildren(...((hasParts || attribute) && !instruction ? subjectOf(part, attribute) : []));
  $("#asked").textContent = instruction || questionFor(view);
  $("#question").className = instruction ? "instruction" : part ? "about-part" : "";
  $("#spoken-subject").textContent =
    instruction || $(attribute ? "#question" : "#subject").textContent || (waited ? text("wait.ready") : "");
  if (before && before !== $("#subject").textContent) flash($("#question"));
}

function flash(heading) {
  const ring = (width) => ({ boxShadow: `0 0 0 ${width}px var(--accent)` });
  if (!matchMedia("(prefers-reduced-motion)").matches) heading.animate([ring(0), ring(6), ring(0)], 600);
}

/** The buttons outlast a query, so the focus stays where it was. Only what they show changes. */
function showChoices(session, part) {
  const { images, attribute } = session.view.query;
  const choices = $("#choices");
  const pair = images.length === 2;
  choices.className = pair || attribute ? "" : "gallery";
  while (choices.children.length > images.length) choices.lastChild.remove();
  while (choices.children.length < images.length) choices.append(choiceButtons());
  images.forEach((url, i) => {
    const [button, star] = choices.children[i].children;
    const picture = text(pair ? ["choice.left", "choice.right"][i] : "choice.numbered", { number: i + 1 });
    const image = session.image(url);
    const shown = image ?? $(".drawing", button) ?? element("img", { className: "drawing" });
    if (!button.contains(shown)) $("img", button).replaceWith(Object.assign(shown, { alt: "" }));
    markPart(button, image && part);
    const label = part ? "choice.part-label" : "choice.label";
    const value = attribute && named("value", attribute.values[i]);
    button.ariaLabel =
      value ?? text(image ? label : "choice.waiting-label", { picture, part: named("part", part?.name) });
    button.dataset.drawing = text("wait.drawing");
    $("bdi", button).textContent = value ?? (pair ? text("choice.this") : "");
    showKey(button, i, pair);
    button.ariaDisabled = star.ariaDisabled = String(isWaiting());
    button.onclick = answerWith(session, i);
    star.hidden = Boolean(part || attribute); // The right part or value doesn't make the best picture.
    star.title = text("choice.star");
    star.ariaLabel = text("choice.star-label", { picture });
    star.onclick = answerWith(session, i, { best: true });
  });
}

function showKey(button, index, pair) {
  const hidden = index >= DIGITS;
  Object.assign($("kbd", button), { hidden, textContent: pair ? "←→"[index] : index + 1 });
  button.ariaKeyShortcuts = hidden ? null : `${index + 1}${pair ? [" ArrowLeft", " ArrowRight"][index] : ""}`;
}

function choiceButtons() {
  const choose = element(
    "button",
    { className: "choice" },
    element("img"),
    element("span", {}, element("bdi"), element("kbd")),
  );
  const star = element("button", { className: "star" }, "☆");
  return element("div", {}, choose, star);
}

/** Lets the person answer this query about a part of their choice, or about whole pictures again. */
async function switchSubject(session) {
  const { parts, query } = session.view;
  if (session.busy || isWaiting()) return;
  const { src } = session.image(session.view.estimate?.image) ?? session.image(query.images[0]);
  const part = asked.part ? undefined : await choosePart(parts, src);
  if (session.view.query?.id !== query.id) return;
  asked.part = part;
  showQuestion(session);
}

async function choosePart(parts, src) {
  const buttons = parts.map((part, i) => {
    const button = element("button", { className: "choice", value: `part ${i}` });
    button.append(element("img", { src, alt: "" }), element("span", {}, named("part", part.name)));
    markPart(button, part);
    return button;
  });
  $("#part-dialog .parts").replaceChildren(...buttons);
  const chosen = await ask($("#part-dialog"));
  return parts.find((_, i) => buttons[i].value === chosen);
}

function answerWith(session, choice, { best = false } = {}) {
  const { revision, query } = session.view;
  const part = asked.part?.name;
  return async ({ currentTarget: button, detail: clicks, pointerType }) => {
    // The person's own system may allow a double click longer than taps.js does.
    if (session.busy || isWaiting() || (clicks === 2 && pointerType !== "touch")) return;
    const milliseconds = Math.round(performance.now() - asked.at);
    if (session.view.study && milliseconds < TOO_SOON_MS) return;
    button.classList.add("chosen");
    try {
      if (!best || (await session.change("/best", { revision, choice }))) {
        await session.change("/answers", { query_id: query.id, choice, part, milliseconds });
      }
    } finally {
      button.classList.remove("chosen");
    }
  };
}
