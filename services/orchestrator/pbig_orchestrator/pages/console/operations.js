// Models with their warm starts and embeddings, jobs, and API keys.

import { element } from "../dom.js";
import { action, admin, attempt } from "./admin.js";
import { badge, bar, code, note, panel, row, strip, table, time } from "./parts.js";

const AIDS = { "warm-starts": ["Warm start", "maml"], embeddings: ["Embedding", "embedding"] };

export async function modelsPage(context) {
  const { models } = await admin(context, "GET", "models");
  return [element("h1", {}, "Models"), ...(await Promise.all(models.map((model) => modelPanel(context, model))))];
}

async function modelPanel(context, { name, version, description, image_size, thumbnails, slow, parts }) {
  const rows = [];
  for (const [kind, [label]] of Object.entries(AIDS)) {
    const path = `models/${name}/${kind}`;
    const { current, history } = await admin(context, "GET", path);
    const rollBack = () => admin(context, "POST", `${path}/rollback`, { id: current });
    const before = history.some(({ id, rolled_back }) => id !== current && !rolled_back);
    const warning = `New sessions get ${before ? "the one before" : `no ${label.toLowerCase()}, since there is none before it`}. Open studies keep theirs. You can reinstate it later.`;
    for (const { id, at, rolled_back } of history) {
      const state = id === current ? "current" : rolled_back ? "rolled back" : "earlier";
      const reinstate = () => admin(context, "POST", `${path}/reinstate`, { id });
      const change = id === current ? action(context, "Roll back", rollBack, warning) : rolled_back ? action(context, "Reinstate", reinstate) : "";
      rows.push([label, code(id), time(at) || "With the model", badge(state), change]);
    }
  }
  const learn = ([label, kind]) =>
    action(context, `Learn a new ${label.toLowerCase()}`, async () => {
      await admin(context, "POST", "jobs", { kind, model: name });
      location.hash = "#/jobs";
    });
  return panel(
    name,
    note(`${description} ${image_size}×${image_size}, version `, code(version)),
    note(parts.length ? `Parts: ${parts.map((part) => part.name).join(", ")}.` : "It has no parts to ask about."),
    strip(thumbnails.slice(0, slow ? 1 : 8).map((url) => [url, ""])),
    table(["Kind", "Id", "Published", "State", ""], rows, "It has no warm start or embedding."),
    row(...Object.values(AIDS).map(learn)),
  );
}

export async function jobsPage(context) {
  const jobs = [];
  for (let page; page?.length !== 0; jobs.push(...page)) {
    page = (await admin(context, "GET", `jobs?limit=1000&after=${jobs.at(-1)?.id ?? ""}`)).jobs;
  }
  const rows = jobs.slice(-100).reverse().map(({ id, spec, status, progress, message, created_at }) => [
    code(id),
    spec.kind,
    badge(status, status === "failed"),
    bar(progress, 1),
    message,
    time(created_at),
    ["queued", "running"].includes(status) ? action(context, "Cancel", () => admin(context, "POST", `jobs/${id}/cancel`)) : "",
  ]);
  return [element("h1", {}, "Jobs"), panel("The latest hundred", table(["Id", "Kind", "Status", "Done", "Message", "Created", ""], rows, "There is none."))];
}

export async function keysPage(context) {
  const { keys } = await admin(context, "GET", "keys");
  const rows = keys.map(({ id, app, quota, created_at }) => [
    code(id),
    app,
    quota ?? "No limit",
    time(created_at),
    action(context, "Revoke", () => admin(context, "DELETE", `keys/${id}`), "It stops working at once. The sessions that it started go on."),
  ]);
  const app = element("input", { placeholder: "App", ariaLabel: "App", required: true });
  const quota = element("input", { type: "number", min: 1, placeholder: "Sessions a day", ariaLabel: "Sessions a day" });
  const { state } = context;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (state.making) return;
    state.making = true;
    await attempt(context, async () => {
      state.made = await admin(context, "POST", "keys", { app: app.value.trim(), quota: Number(quota.value) || null });
      event.target.reset();
    });
    state.making = false;
  };
  const { made } = state;
  return [
    element("h1", {}, "API keys"),
    panel("Keys that work", table(["Id", "App", "Sessions a day", "Made", ""], rows, "There is none.")),
    panel(
      "A new key",
      element("form", { className: "row", onsubmit }, app, quota, element("button", { className: "primary" }, "Make a key")),
      made && element("p", {}, "Copy it now. It is shown only this once: ", code(made.key)),
    ),
  ];
}
