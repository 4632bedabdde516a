// The first screen: choose a model and its attributes.

import { call, Problem } from "./api.js";
import { chip, readCondition, showAttributes } from "./attributes.js";
import { $, element, showMessage, showScreen } from "./dom.js";
import { startFromPicture } from "./framing.js";
import { readGiven, showGiven } from "./given.js";
import { notify, notifyIfSlow } from "./notice.js";
import { setExtra } from "./pictures.js";
import { checkPrompt, showFault, typedPrompt } from "./prompt.js";
import { explain } from "./refusals.js";
import { forget, guestToken, remember, resumeHash, searches } from "./saved.js";
import { NARROW, sized } from "./sizes.js";
import { named, text } from "./text.js";

const CHOICES = [2, 3, 4, 5, 6, 7, 8, 9];
// The quickest way to a likeness, once the time to look at each picture is counted: docs/benchmarks.md.
const DEFAULT_CHOICES = 4;

export async function showStart(signal) {
  const { models } = await call("GET", "models", { signal });
  if (models.length === 0) return showMessage(text("message.fault"), text("message.no-model"), { retry: true });
  const form = $("#start-form");
  const attributes = $("#start-attributes");
  const chosen = () => models.find(({ name }) => name === form.elements.model.value);

  $("#models").replaceChildren($("#models legend"), ...models.map(modelCard));
  const showConditions = () => {
    showAttributes(attributes, chosen().attributes);
    $("#attributes-note").hidden = !chosen().interview;
    showGiven(chosen());
    $("#from-picture").hidden = !chosen().can_start_from_picture;
  };
  showConditions();
  $("#choice-counts").replaceChildren($("#choice-counts legend"), ...CHOICES.map((n) => chip("choices", n, n === DEFAULT_CHOICES)));
  showRecent(models);
  showScreen("start");

  form.onchange = ({ target }) => {
    if (target.name === "model") showConditions();
    else if (!attributes.contains(target)) return;
    const query = String(new URLSearchParams(readCondition(attributes)));
    form.querySelectorAll(".model:has(:checked) img").forEach((image, i) => {
      setExtra(image, chosen().thumbnails[i] + (query && `?${query}`), chosen().slow);
    });
  };

  const create = async (start) => {
    const body = {
      model: chosen().name,
      condition: { ...readCondition(attributes), ...readGiven() },
      choices: Number(form.elements.choices.value),
      practice: $("#practice").checked,
      parts: true,
      interview: true,
      start,
    };
    const { token, ...view } = await call("POST", "sessions", { token: guestToken(), body, signal, long: true });
    remember(view, token);
    return { ...view, token };
  };

  let starting = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (starting || !checkPrompt()) return;
    starting = true;
    try {
      open(await notifyIfSlow(create(), text("wait.starting"), signal));
    } catch (error) {
      starting = false;
      if (error.status === 422 && typedPrompt()) showFault(explain(error));
      else if (error instanceof Problem) notify(explain(error), 8);
      else if (!signal.aborted) throw error;
    }
  };

  // The match that is shown is a real search's first estimate. A search that isn't kept is deleted.
  const match = async (bytes, cancel) => {
    const path = `models/${chosen().name}/projections?${new URLSearchParams(readCondition(attributes))}`;
    const { latent } = await call("POST", path, { token: guestToken(), body: bytes, signal: cancel });
    const search = await create(latent);
    return { image: search.estimate.image, keep: () => open(search), discard: () => discard(search, models) };
  };
  $("#from-picture").onclick = () => startFromPicture($(".model:has(:checked) img").src || chosen().thumbnails[0], match, signal);
}

function open(search) {
  // Back then leads to the bare address, which resumes this search.
  history.replaceState(null, "", location.pathname);
  location.hash = resumeHash(search);
}

/** If this fails, the search stays in the list, where the person can delete it. */
async function discard({ id, token }, models) {
  const headers = { Authorization: `Bearer ${token}` };
  const reply = await fetch(`v1/sessions/${id}`, { method: "DELETE", headers, keepalive: true }).catch(() => null);
  if (reply?.ok) forget(id);
  showRecent(models);
}

function modelCard({ name, description, credit, condition, thumbnails, slow }, index) {
  // A slow model's samples would hold up other people's pictures, so they wait until it is chosen.
  const sample = (src) => (slow && index > 0 ? element("img", { alt: "" }) : setExtra(element("img", { alt: "" }), src, slow));
  const about = named("description", description) || (condition === "prompt" ? text("start.prompted-model") : "");
  return element(
    "label",
    { className: "model panel" },
    element("input", { type: "radio", name: "model", value: name, checked: index === 0, ariaLabel: name }),
    element("span", {}, element("b", {}, name), " ", about),
    element("span", { className: "samples" }, ...thumbnails.map(sample)),
    element("small", { hidden: !credit }, credit),
  );
}

function showRecent(models) {
  $("#recent").hidden = searches().length === 0;
  $("#recent ul").replaceChildren(
    ...searches().map((search) => {
      const answers = text("answers.count", { count: search.answers });
      const detail = element("small", {}, text("start.recent-detail", { model: search.model, answers }));
      const model = models.find(({ name }) => name === search.model);
      const image = setExtra(element("img", { loading: "lazy", alt: "" }), sized(search.image, NARROW, model), model?.slow);
      const link = element(
        "a",
        { className: "button", href: resumeHash(search) },
        image,
        element("span", {}, text(search.status === "finished" ? "start.finished" : "start.continue"), detail),
      );
      return element("li", {}, link);
    }),
  );
}
