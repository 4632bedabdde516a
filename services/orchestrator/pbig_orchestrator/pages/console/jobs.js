// Jobs: what each works on, and how it ended.

import { element } from "../dom.js";
import { failureOf, read, write } from "./admin.js";
import { action, pager } from "./controls.js";
import { badge, bar, box, code, link, panel, sentence, table, time } from "./parts.js";

const PAGE = 50;
const KINDS = {
  maml: "Learn a warm start",
  embedding: "Learn an embedding",
  interview: "Learn an interviewer",
  captions: "Learn a caption generator",
  trial: "Simulate a search",
  train: "Train a model",
  import: "Add a model",
  score: "Score results",
};
const CANCELLED = {
  operator: "An operator cancelled it.",
  erasure: "It was cancelled because data that it uses was withdrawn or erased.",
};
const TONES = { succeeded: "good", failed: "bad" };

export const isOpen = ({ status }) => ["queued", "running"].includes(status);

/** What a job is doing, or why it ended. */
export function storyOf({ status, message, cancelled_by, lost }) {
  if (status === "cancelled") return CANCELLED[cancelled_by] ?? "It was cancelled, by an operator or by an erasure.";
  if (status === "queued") return lost ? "Its worker died, and it waits for another." : "It waits for a worker.";
  return message && sentence(message);
}

export async function jobsPage(context) {
  const { state, visit } = context;
  state.pages ??= [""];
  const { jobs } = await read(`jobs?newest_first=true&limit=${PAGE + 1}&after=${state.pages.at(-1)}`);
  // Both only put names to ids, so the jobs are shown without them where they can't be had.
  const optional = (path) => read(path).catch((error) => failureOf(error) && null);
  visit.models ??= (await optional("models"))?.models;
  visit.studies ??= new Map();
  for (const { spec } of jobs) {
    if (spec.study && !visit.studies.get(spec.study))
      visit.studies.set(spec.study, await optional(`studies/${spec.study}`));
  }
  const line = (job) => {
    const { id, spec, status, progress, created_at } = job;
    const study = visit.studies.get(spec.study);
    return [
      id,
      [
        [element("b", {}, KINDS[spec.kind] ?? spec.kind), box("soft", code(id))],
        modelOf(job, study, visit.models),
        study ? link(`#/studies/${study.id}`, study.name) : spec.study && code(spec.study),
        [badge(status, TONES[status]), status === "running" && bar(progress, 1, "Done")],
        storyOf(job),
        time(created_at),
        isOpen(job) && action(context, "Cancel", () => write("POST", `jobs/${id}/cancel`)),
      ],
    ];
  };
  const headings = ["Job", "Model", "Study", "Status", "Details", "Created", ""];
  return () => [
    element("h1", {}, "Jobs"),
    panel(
      "Newest first",
      table(headings, jobs.slice(0, PAGE).map(line), { empty: "There is none.", cards: true }),
      pager(context, state.pages, jobs.length > PAGE && jobs[PAGE - 1].id, ["Newer", "Older"]),
    ),
  ];
}

function modelOf({ model, spec, result }, study, models = []) {
  const named = model ?? spec.name ?? result?.name;
  if (named) return named;
  if (spec.model_version) {
    return models.find(({ version }) => version === spec.model_version)?.name ?? code(spec.model_version);
  }
  return study && [...new Set(study.spec.arms.map((arm) => arm.model ?? study.spec.model))].join(", ");
}
