// A participant's way in: the link, consent and instructions. Nothing is stored until they consent.

import { call } from "../api.js";
import { $, setProse, showMessage, showScreen } from "../dom.js";
import { readResumeHash, resumeHash, studySecret } from "../saved.js";
import { showEnding } from "./ending.js";
import { brief, instructions, takePart } from "./stages.js";

const JOINED = "You consented in another window or on another device, and what you did there is stored. To have it erased, choose Withdraw on the next screen.";

export async function openStudy(study, signal) {
  const path = `studies/${encodeURIComponent(study)}`;
  const post = (action, body) => call("POST", `${path}/${action}`, { body, signal });
  const invitation = await call("GET", `${path}/invitation`, { signal });
  document.title = $("#study-name").textContent = invitation.name;

  const enter = (ticket) => {
    // The address becomes the resume link, without the platform's ids, and Back can't return to the consent.
    history.replaceState(null, "", `?study=${encodeURIComponent(study)}${resumeHash(ticket)}`);
    return takePart(ticket, invitation, signal);
  };
  if (location.hash.startsWith("#session=")) {
    const ticket = readResumeHash();
    return ticket.id ? enter(ticket) : showMessage("This study can’t be opened", "part of the link is missing");
  }

  const preview = location.hash.match(/^#preview=([\w-]+)/)?.[1];
  const arrival = preview ? {} : identify(study, invitation.parameters);
  if (!preview) {
    const ticket = await post("resume", arrival);
    if (ticket) return enter(ticket);
    const { ending, unavailable } = invitation;
    if (ending) return showEnding({ ...ending, completion_url: arrival.participant && ending.completion_url }, unavailable);
  }
  const consent = await askConsent(invitation);
  if (!consent) {
    const ticket = !preview && (await post("resume", arrival));
    if (!ticket) return showEnding(await post("decline", arrival));
    await brief("You have already joined", [JOINED], "Go on");
    return enter(ticket);
  }
  await brief("Instructions", instructions(invitation), "Start");
  try {
    return await enter(await post("join", { ...arrival, ...consent, preview }));
  } catch (error) {
    if (!error.ending) throw error;
    showEnding(error.ending, error.message);
  }
}

function identify(study, names) {
  const query = new URLSearchParams(location.search);
  const [participant, submission] = [names.participant, names.submission].map((name) => query.get(name)?.trim() || null);
  return { participant, submission: submission ?? studySecret(study, participant) };
}

/** Resolves to what the person agreed to, or to null. */
function askConsent({ consent, consent_version, training_consent }) {
  setProse($("#consent .prose"), consent);
  $("#consent label").hidden = !training_consent;
  $("#consent label span").textContent = `Optional: ${training_consent}`;
  showScreen("consent");
  return new Promise((resolve) => {
    $("#agree").onclick = () => resolve({ consent: true, consent_version, training: $("#consent input").checked });
    $("#decline").onclick = () => resolve(null);
  });
}
