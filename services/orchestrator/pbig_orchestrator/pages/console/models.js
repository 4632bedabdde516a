// Models, with what has been learned for them.

import { element } from "../dom.js";
import { read, write } from "./admin.js";
import { action } from "./controls.js";
import { badge, code, note, panel, row, strip, table, time } from "./parts.js";

const LEARNED = [
  { path: "warm-starts", label: "Warm start", job: "maml" },
  { path: "embeddings", label: "Embedding", job: "embedding" },
  {
    path: "interviewers",
    label: "Interviewer",
    job: "interview",
    when: (model) => model.interview,
    otherwise: "the default interviewer",
  },
  {
    path: "caption-generators",
    label: "Caption generator",
    job: "captions",
    when: ({ condition }) => ["text", "prompt"].includes(condition),
  },
];
const learnedFor = (model) => LEARNED.filter(({ when }) => when?.(model) ?? true);

/** No request can name a file to load, so a model can't be added from a page. */
export const howToAddAModel = () => ["To add a model, run ", code("pbig models add NAME SOURCE"), " where pbig runs."];

export async function modelsPage(context) {
  const { models } = await read("models");
  const releases = await Promise.all(
    models.map((model) => Promise.all(learnedFor(model).map(({ path }) => read(`models/${model.name}/${path}`)))),
  );
  return () => [
    element("h1", {}, "Models"),
    models.map((model, i) => modelPanel(context, model, releases[i])),
    note(howToAddAModel()),
  ];
}

function modelPanel(context, model, releases) {
  const { name, version, description, image_size, thumbnails, slow, parts } = model;
  const rows = learnedFor(model).flatMap((kind, i) => releaseRows(context, name, kind, releases[i]));
  const learn = ({ label, job }) =>
    action(context, `Learn a new ${label.toLowerCase()}`, async () => {
      await write("POST", "jobs", { kind: job, model: name });
      context.go("jobs");
    });
  return panel(
    name,
    note(`${description} ${image_size}×${image_size}, version `, code(version)),
    note(parts.length ? `Parts: ${parts.map((part) => part.name).join(", ")}.` : "It has no parts to ask about."),
    strip(thumbnails.slice(0, slow ? 1 : 8).map((url) => [url])),
    table(["Kind", "Id", "Published", "State", ""], rows, { empty: "It has no warm start or embedding.", cards: true }),
    row(learnedFor(model).map(learn)),
  );
}

function releaseRows(context, model, { path, label, otherwise }, { current, history }) {
  const before = history.some(({ id, rolled_back }) => id !== current && !rolled_back);
  const fallback = before
    ? "the one before"
    : `${otherwise ?? `no ${label.toLowerCase()}`}, since there is none before it`;
  const warning = `New sessions get ${fallback}. Open studies keep theirs. You can reinstate it later.`;
  return history.map(({ id, at, rolled_back }) => {
    const post = (change) => () => write("POST", `models/${model}/${path}/${change}`, { id });
    const [state, change] =
      id === current
        ? [badge("current", "good"), action(context, "Roll back", post("rollback"), { warning })]
        : rolled_back
          ? [badge("rolled back"), action(context, "Reinstate", post("reinstate"))]
          : [badge("earlier"), ""];
    return [`${path} ${id}`, [label, code(id), time(at) || "With the model", state, change]];
  });
}
