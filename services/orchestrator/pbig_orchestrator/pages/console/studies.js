// The list of studies, and one study as it fills.

import { element } from "../dom.js";
import { action, admin } from "./admin.js";
import { participantsPanel } from "./participants.js";
import { badge, bar, code, facts, link, note, panel, percent, plot, row, strip, table, time } from "./parts.js";

const STATUSES = ["active", "completed", "rejected", "abandoned", "withdrawn"];

export async function studiesPage(context) {
  const { studies } = await admin(context, "GET", "studies");
  const rows = studies.map((study) => [
    link(`#/studies/${study.id}`, study.name),
    study.mode,
    badge(study.status),
    `${study.taken} of ${study.participants}`,
    bar(study.taken, study.participants),
    time(study.created_at),
  ]);
  const list = table(["Name", "Mode", "Status", "Places", "", "Created"], rows, "There is none yet.");
  return [element("h1", {}, "Studies"), panel("All studies", list, note("Make one with ", code("pbig studies create FILE"), "."))];
}

export async function studyPage(context, id) {
  const path = `studies/${id}`;
  const [study, progress, people] = await Promise.all([admin(context, "GET", path), admin(context, "GET", `${path}/progress`), participantsPanel(context, id)]);
  const byArm = (field) => Object.fromEntries(progress.arms.map((arm) => [arm.name, arm[field]]));
  const plots = [
    plot("Latent distance to the target (random pictures are 1 apart)", byArm("distances"), study.spec.answers),
    plot("Seconds for an answer", byArm("seconds"), study.spec.answers),
  ].filter(Boolean);
  return [
    row(element("h1", {}, study.name), badge(study.status), ...controls(context, study)),
    armsPanel(context, study, progress.arms),
    study.spec.source && identificationPanel(study, progress.identification),
    progress.searches.length > 0 && searchesPanel(progress.searches),
    plots.length > 0 && element("div", { className: "columns" }, ...plots),
    people,
    exportPanel(context, study),
    aboutPanel(study),
  ];
}

function controls(context, { id, status }) {
  const change = (name) => () => admin(context, "POST", `studies/${id}/${name}`);
  return [
    ["draft", "paused"].includes(status) && action(context, "Open", change("open")),
    status === "open" && action(context, "Pause", change("pause")),
    status !== "closed" && action(context, "Close", change("close"), "Nobody can join again. People who are under way can finish."),
  ];
}

const questionsIn = ({ parts }) => (parts ? "Pictures and parts" : "Whole pictures");

function armsPanel(context, study, arms) {
  const preview = (arm) => async () => open((await admin(context, "POST", `studies/${study.id}/preview`, { arm })).link, "_blank", "noopener");
  const rows = arms.map((arm) => [
    arm.name,
    questionsIn(study.spec.arms.find(({ name }) => name === arm.name)),
    ...STATUSES.map((status) => arm.statuses[status] ?? 0),
    arm.flagged,
    arm.answers,
    arm.likeness?.toFixed(1),
    action(context, "Preview", preview(arm.name)),
  ]);
  return panel(
    `${study.taken} of ${study.participants} places are taken`,
    bar(study.taken, study.participants),
    table(["Arm", "Asks about", "Under way", "Completed", "Rejected", "Abandoned", "Withdrawn", "Flagged", "Answers", "Likeness", ""], rows),
    note("Likeness, rates and plots leave out people who are unreliable or gave up their place. The export has everyone."),
  );
}

function identificationPanel(study, rates) {
  const rows = rates.map(({ arm, hits, tries, rate, interval }) => [arm, `${hits} of ${tries}`, percent(rate), interval.map(percent).join(" to ")]);
  const chances = new Set(study.spec.arms.map(({ choices }) => percent(1 / (choices ?? 6))));
  return panel(
    "Identification rate",
    table(["Results of arm", "Identified", "Rate", "95% interval"], rows, "No line-up has been answered."),
    note(`Guessing gives ${[...chances].join(" or ")}. The pictures are from `, link(`#/studies/${study.spec.source}`, "this study"), "."),
  );
}

function searchesPanel(searches) {
  const pair = ({ arm, target, answers, image, target_image }) => [[target_image, `Target ${target}`], [image, `${arm}, ${answers} answers`]];
  return panel("Shared searches", strip(searches.flatMap(pair)));
}

function exportPanel(context, study) {
  const menu = (ariaLabel, names) => element("select", { ariaLabel }, ...names.map((name) => element("option", {}, name)));
  const tables = menu("Table", study.tables);
  const formats = menu("Format", ["csv", "jsonl", "parquet"]);
  tables.onchange = () => (formats.disabled = ["pictures", "pairs", "study"].includes(tables.value));
  const download = async () => {
    const { url } = await admin(context, "POST", `studies/${study.id}/downloads`, { table: tables.value, format: formats.value });
    element("a", { href: url, download: "" }).click();
  };
  return panel("Export", row(tables, formats, action(context, "Download", download)), note("Only payments has the platform’s ids. Keep it apart from the data."), ...leftOut(study));
}

function leftOut({ unreadable }) {
  return unreadable.length ? [note(badge("Left out", true), " These participants’ sessions can’t be read: ", ...unreadable.flatMap((id) => [code(id), " "]))] : [];
}

function aboutPanel({ link: address, platform_link, codes, spec, frozen, consent_version, opened_at, warnings }) {
  const whole = (path) => code(path.startsWith("/") ? location.origin + path : path);
  return panel(
    "Set-up",
    facts({
      Link: whole(address),
      "For Prolific": whole(platform_link),
      Codes: Object.entries(codes).flatMap(([outcome, text]) => [`${outcome} `, code(text), " "]),
      Task: `${spec.mode}, ${spec.answers} answers each`,
      Model: [`${spec.model} `, code(frozen.model_version)],
      Consent: code(consent_version),
      Opened: time(opened_at) || "Not yet",
    }),
    ...warnings.map((text) => note(badge("Warning", true), ` ${text}.`)),
  );
}
