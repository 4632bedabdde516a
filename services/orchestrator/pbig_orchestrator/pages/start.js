// The first screen: choose a model and its attributes.

import { call, Problem, readUpload } from "./api.js";
import { chip, readCondition, showAttributes } from "./attributes.js";
import { $, countAnswers, element, notify, sentence, showScreen } from "./dom.js";
import { readGiven, showGiven } from "./given.js";
import { guestToken, remember, resumeHash, searches } from "./saved.js";

const CHOICES = [2, 3, 4, 5, 6, 7, 8, 9];
// The quickest way to a likeness, once the time to look at each picture is counted: docs/benchmarks.md.
const DEFAULT_CHOICES = 4;

export async function showStart(signal) {
  const { models } = await call("GET", "models", { signal });
  if (models.length === 0) throw new Problem(404, { detail: "no model is on offer" });
  const form = $("#start-form");
  const attributes = $("#start-attributes");
  const chosen = () => models.find(({ name }) => name === form.elements.model.value);

  $("#models").replaceChildren($("#models legend"), ...models.map(modelCard));
  const showConditions = () => (showAttributes(attributes, chosen().attributes), showGiven(chosen()));
  showConditions();
  $("#choice-counts").replaceChildren($("#choice-counts legend"), ...CHOICES.map((n) => chip("choices", n, n === DEFAULT_CHOICES)));
  $("#upload button").onclick = clearUpload;
  clearUpload();
  showRecent();
  showScreen("start");

  form.onchange = ({ target }) => {
    $("#upload button").hidden = !$("#upload input").value;
    if (target.name === "model") showConditions();
    const query = String(new URLSearchParams(readCondition(attributes)));
    form.querySelectorAll(".model:has(:checked) img").forEach((image, i) => {
      image.src = chosen().samples[i] + (query && `?${query}`);
    });
  };

  let starting = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (starting) return;
    starting = true;
    const body = {
      model: chosen().name,
      condition: readCondition(attributes),
      choices: Number(form.elements.choices.value),
      practice: $("#practice").checked,
    };
    try {
      const [file] = $("#upload input").files;
      if (file) body.start = await project(file, body, signal);
      Object.assign(body.condition, readGiven());
      const { token, ...view } = await call("POST", "sessions", { token: guestToken(), body, signal });
      remember(view, token);
      // Back then leads to the bare address, which resumes this search.
      history.replaceState(null, "", location.pathname);
      location.hash = resumeHash({ id: view.id, token });
    } catch (error) {
      starting = false;
      if (error instanceof Problem) notify(sentence(error.message), 8);
      else if (!signal.aborted) throw error;
    }
  };
}

function clearUpload() {
  $("#upload input").value = "";
  $("#upload button").hidden = true;
}

async function project(file, { model, condition }, signal) {
  const bytes = await readUpload(file);
  notify("Matching your picture…", 0);
  const path = `models/${model}/projections?${new URLSearchParams(condition)}`;
  const { latent } = await call("POST", path, { token: guestToken(), body: bytes, signal });
  notify("");
  return latent;
}

function modelCard({ name, description, credit, samples }, index) {
  return element(
    "label",
    { className: "model panel" },
    element("input", { type: "radio", name: "model", value: name, checked: index === 0, ariaLabel: name }),
    element("span", {}, element("b", {}, name), " ", description),
    element("span", { className: "samples" }, ...samples.map((src) => element("img", { src, alt: "" }))),
    element("small", { hidden: !credit }, credit),
  );
}

function showRecent() {
  $("#recent").hidden = searches().length === 0;
  $("#recent ul").replaceChildren(
    ...searches().map((search) => {
      const detail = element("small", {}, `${search.model}, ${countAnswers(search.answers)}`);
      const link = element(
        "a",
        { className: "button", href: resumeHash(search) },
        element("img", { src: search.image, alt: "" }),
        element("span", {}, search.status === "finished" ? "Finished" : "Continue", detail),
      );
      return element("li", {}, link);
    }),
  );
}
