// A participant's way in: the link, consent and instructions. Nothing is stored until they consent.

import { call } from "../api.js";
import { $, setProse, showMessage, showScreen } from "../dom.js";
import { readResumeHash, resumeHash, studySecret } from "../saved.js";
import { showEnding } from "./ending.js";
import { brief, instructions, takePart } from "./stages.js";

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
    if (invitation.unavailable) return showMessage("You can’t take part", invitation.unavailable);
  }
  const consent = await askConsent(invitation);
  if (!consent) return showEnding(await post("decline", arrival));
  await brief("Instructions", instructions(invitation), "Start");
  return enter(await post("join", { ...arrival, ...consent, preview }));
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
