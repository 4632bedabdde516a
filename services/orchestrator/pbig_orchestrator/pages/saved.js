// What this browser remembers: its searches, a guest token, and its way back into studies.

import { randomText } from "./api.js";

const KEY = "pbig:1";
const MOST_FINISHED = 12;

function read() {
  try {
    return { searches: [], ...JSON.parse(localStorage.getItem(KEY)) };
  } catch {
    return { searches: [] };
  }
}

let saved = read();

function write(changes) {
  saved = { ...saved, ...changes };
  try {
    localStorage.setItem(KEY, JSON.stringify(saved));
  } catch {
    // Storage is blocked. The resume link in the address bar still works.
  }
}

addEventListener("storage", () => (saved = read()));

export const guestToken = () => saved.guest;
export const saveGuestToken = (guest) => write({ guest });

/** Newest first. */
export const searches = () => saved.searches;
export const resumeHash = ({ id, token }) => `#session=${id}.${token}`;

export function readResumeHash() {
  const [, id, token] = location.hash.match(/^#session=(\w+)\.([\w-]+)/) ?? [];
  return { id, token };
}

/** Stands in for a platform's submission id. Each participant id has its own, so no tab replaces another's. */
export function studySecret(study, participant) {
  const key = `${study}:${participant ?? ""}`;
  saved = { ...saved, ...read() };
  const secret = saved.studies?.[key] ?? randomText();
  write({ studies: { ...saved.studies, [key]: secret } });
  return secret;
}

export function forget(id) {
  write({ searches: searches().filter((search) => search.id !== id) });
}

/** An unfinished search is never dropped: this may be the only copy of its token. */
export function remember({ id, model, answers, status, estimate, result }, token) {
  const entry = { id, token, model, answers, status, image: (result ?? estimate).image };
  const all = [entry, ...searches().filter((search) => search.id !== id)];
  const dropped = all.filter((search) => search.status === "finished").slice(MOST_FINISHED);
  write({ searches: all.filter((search) => !dropped.includes(search)) });
}
