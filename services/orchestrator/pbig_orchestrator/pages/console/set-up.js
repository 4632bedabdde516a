// What a study is set up as, and its versions.

import { element } from "../dom.js";
import { read, write } from "./admin.js";
import { action } from "./controls.js";
import { box, code, count, facts, note, panel, row, table, time } from "./parts.js";
import { studyHeading } from "./studies.js";

export async function setUpPage(context, id) {
  const study = await read(`studies/${id}`);
  const { spec, codes, consent_version, opened_at, version } = study;
  const remove = async () => {
    await write("DELETE", `studies/${id}`);
    context.go("studies");
  };
  const warning = `“${study.name}” goes for good, with all of its participants’ answers and its uploaded targets.`;
  return () => [
    studyHeading(context, study, "/setup"),
    box(
      "columns",
      panel(
        "The study",
        facts({
          Id: code(id),
          Task: `${spec.mode}, ${count(spec.answers, "answer")} each`,
          Targets: spec.pictures.length > 0 && count(spec.pictures.length, "uploaded picture"),
          Version: version,
          Consent: code(consent_version),
          Opened: time(opened_at) || "Not yet",
        }),
      ),
      panel(
        "Completion codes",
        facts(Object.fromEntries(Object.entries(codes).map(([outcome, text]) => [outcome, code(text)]))),
      ),
    ),
    armsPanel(study),
    versionsPanel(study),
    panel("Delete", note("Export the data first."), row(action(context, "Delete the study", remove, { warning }))),
  ];
}

function armsPanel({ spec, frozen }) {
  const line = ({ name, model, strategy, parts, interview }, i) => [
    name,
    [
      element("b", {}, name),
      model ?? spec.model,
      code(frozen.arms[i].model_version),
      strategy,
      `${parts ? "Pictures and parts" : "Whole pictures"}${interview ? ", after attributes in words" : ""}`,
    ],
  ];
  const headings = ["Arm", "Model", "Its version", "Strategy", "Asks about"];
  return panel("Arms", table(headings, spec.arms.map(line), { cards: true }));
}

function versionsPanel({ versions }) {
  const shown = (value) =>
    value === null || value === "" ? "(none)" : typeof value === "string" ? value : JSON.stringify(value);
  const change = ([field, { before, after }]) =>
    element("details", {}, element("summary", {}, field), facts({ Before: shown(before), After: shown(after) }));
  const line = ({ version, at, draft, changes }) => [
    version,
    [
      version,
      `${time(at)}${draft ? ", as a draft" : ""}`,
      version === 1 ? "Created" : Object.entries(changes).map(change),
    ],
  ];
  return panel("Versions", table(["Version", "Made", "Changes"], versions.toReversed().map(line), { cards: true }));
}
