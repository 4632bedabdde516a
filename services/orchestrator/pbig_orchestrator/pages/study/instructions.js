// What a participant is told: their task, and then what the study's settings mean for them.

import { duration, text } from "../text.js";

const paragraph = (...sentences) => sentences.filter(Boolean).join(" ");

export const task = (invitation) => invitation.instructions || text(invitation.task_key);

/** Paragraphs. The arm isn't known before joining, so without a `view` they are true of every arm. */
export function instructions(invitation, view) {
  const own = view && {
    aids: view.study.aids,
    possible_aids: view.study.aids,
    parts: view.parts.length > 0,
    interview: view.interview,
    abandon_minutes: view.study.abandon_minutes,
  };
  const outline = { ...invitation.outline, ...own };
  return [
    task(invitation),
    ...before(outline),
    questions(invitation.answers, outline),
    estimate(outline),
    breaks(outline),
  ];
}

function before({ practice, viewing_seconds, delay_seconds }) {
  return [
    paragraph(practice && text("instructions.practice", { count: practice })),
    paragraph(
      viewing_seconds && text("instructions.viewing", { time: duration(viewing_seconds) }),
      delay_seconds && text("instructions.delay", { time: duration(delay_seconds) }),
    ),
  ];
}

function questions(answers, outline) {
  return paragraph(
    text(outline.practice ? "instructions.after-practice" : "instructions.questions", { count: answers }),
    outline.possible_aids.includes("stop") && text("instructions.stop"),
    outline.interview && text("instructions.interview"),
    outline.parts && text("instructions.parts"),
    outline.attention_checks && text("instructions.attention"),
    outline.reject_after && text("instructions.rejection", { count: outline.reject_after }),
    outline.rating && text("instructions.rating"),
  );
}

function estimate({ aids, possible_aids, estimate_key }) {
  if (!estimate_key || !possible_aids.includes("estimate")) return "";
  const shown = aids.includes("estimate") ? "instructions.estimate" : "instructions.maybe-estimate";
  return paragraph(text(shown), text(estimate_key));
}

function breaks({ abandon_minutes, replace_minutes }) {
  const replaced = replace_minutes < abandon_minutes ? "instructions.replaced" : "instructions.replaced-on-leaving";
  return paragraph(
    text("instructions.break"),
    text("instructions.away", { time: duration(60 * abandon_minutes) }),
    text(replaced, { time: duration(60 * replace_minutes) }),
    text("instructions.still-finish"),
  );
}
