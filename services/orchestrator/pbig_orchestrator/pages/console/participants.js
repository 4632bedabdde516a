// A study's participants, and one participant's session.

import { countAnswers, element } from "../dom.js";
import { action, admin } from "./admin.js";
import { badge, code, facts, link, note, panel, percent, row, strip, table, time } from "./parts.js";

const PAGE = 20;

const flags = (summary) => summary?.quality.flags.map((flag) => badge(flag, true)) ?? [];

export async function participantsPanel(context, study) {
  const { state } = context;
  const after = (state.pages ??= [""]).at(-1);
  const query = new URLSearchParams({ flagged: Boolean(state.flagged), after, limit: PAGE + 1 });
  const { participants } = await admin(context, "GET", `studies/${study}/participants?${query}`);
  const rows = participants.slice(0, PAGE).map(({ id, arm, status, withdrawn, summary }) => [
    link(`#/studies/${study}/${id}`, code(id)),
    arm,
    withdrawn && status !== "withdrawn" ? `${status}, then withdrawn` : status,
    summary?.answers,
    summary?.quality.median_seconds?.toFixed(1),
    summary?.quality.reliability.toFixed(2),
    flags(summary),
  ]);
  return panel(
    state.flagged ? "Flagged participants" : "Participants",
    table(["Participant", "Arm", "Status", "Answers", "Median seconds", "Reliability", "Flags"], rows, "Nobody."),
    row(
      action(context, state.flagged ? "Show everyone" : "Show only flagged", () => Object.assign(state, { flagged: !state.flagged, pages: [""] })),
      after && action(context, "Previous", () => state.pages.pop()),
      participants.length > PAGE && action(context, "Next", () => state.pages.push(participants[PAGE - 1].id)),
    ),
  );
}

export async function participantPage(context, study, id) {
  const path = `studies/${study}/participants/${id}`;
  const { arm, status, consented_at, summary, filmstrip, target, target_image } = await admin(context, "GET", path);
  const erase = async () => {
    await admin(context, "DELETE", path);
    location.hash = `#/studies/${study}`;
  };
  const pictures = filmstrip.map(({ image, answers }) => [image, countAnswers(answers)]);
  const quality = summary?.quality;
  return [
    note(link(`#/studies/${study}`, "← The study")),
    row(element("h1", {}, id), badge(status), action(context, "Erase", erase, "All of this participant’s data goes, and their place is freed.")),
    panel("Estimates", pictures.length ? strip([...pictures, ...(target_image ? [[target_image, `Target ${target}`]] : [])]) : note("Their session was erased, or can’t be read.")),
    panel(
      "Quality",
      facts({
        Arm: arm,
        Consented: time(consented_at),
        ...(summary && {
          Flags: quality.flags.length ? flags(summary) : "None",
          Reliability: quality.reliability.toFixed(2),
          "Attention checks": `${quality.attention_failed} of ${quality.attention_checks} missed`,
          Repeats: `${quality.repeats_failed} of ${quality.repeats} answered otherwise`,
          "Median seconds": quality.median_seconds?.toFixed(1),
          "Favourite side": quality.top_side_share && `${percent(quality.top_side_share)} of choices`,
          Likeness: summary.likeness,
        }),
      }),
    ),
  ];
}
