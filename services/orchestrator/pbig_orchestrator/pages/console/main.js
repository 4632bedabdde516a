// Chooses the console's page from the address, and redraws it while it is open.

import { Problem } from "../api.js";
import { $, element, sentence } from "../dom.js";
import { adminKey, setAdminKey } from "./admin.js";
import { jobsPage, keysPage, modelsPage } from "./operations.js";
import { participantPage } from "./participants.js";
import { studiesPage, studyPage } from "./studies.js";

const PAGES = [
  [/^studies\/(\w+)\/(\w+)$/, participantPage],
  [/^studies\/(\w+)$/, studyPage],
  [/^models$/, modelsPage],
  [/^jobs$/, jobsPage],
  [/^keys$/, keysPage],
  [/^/, studiesPage],
];
const REFRESH_MS = 3000;

let visit = new AbortController();

/** A page is a function that resolves to its parts. `state` outlasts its redraws. */
async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  // The link that `pbig up` prints. Its key leaves the address, and so the history.
  const key = location.hash.match(/^#key=([\w-]+)/)?.[1];
  if (key) {
    setAdminKey(key);
    history.replaceState(null, "", location.pathname);
  }
  const path = location.hash.slice(2);
  const [pattern, page] = PAGES.find(([pattern]) => pattern.test(path));
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = (path || "studies").startsWith(link.hash.slice(2)) ? "page" : null;
  $("#sign-out").hidden = !adminKey();
  $("main").replaceChildren();

  const context = { signal, state: {} };
  let asked = false;
  while (!signal.aborted) {
    const began = performance.now();
    const woken = new Promise((resolve) => (context.redraw = () => resolve(true)));
    try {
      show(await page(context, ...path.match(pattern).slice(1)), asked);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      return $("main").replaceChildren(...(error.status === 401 ? signIn() : [element("h1", {}, sentence(error.message))]));
    }
    // A large study takes a while to add up, and mustn't keep the server busy.
    const rest = Math.max(REFRESH_MS, 10 * (performance.now() - began));
    asked = await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, rest))]);
  }
}

/** Only what has changed is replaced, and nothing that the person is typing in or selecting. */
function show(parts, asked) {
  const main = $("main");
  parts = parts.filter(Boolean);
  if (parts.length !== main.children.length) return main.replaceChildren(...parts);
  parts.forEach((part, i) => {
    const old = main.children[i];
    const inUse = old.matches(":has(:is(input, select):focus)") || (!getSelection().isCollapsed && getSelection().containsNode(old, true));
    if (!old.isEqualNode(part) && (asked || !inUse)) old.replaceWith(part);
  });
}

function signIn() {
  const input = element("input", { type: "password", ariaLabel: "Admin key", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    setAdminKey(input.value.trim());
    route();
  };
  return [
    element("h1", {}, "Sign in"),
    element("p", { className: "lead" }, adminKey() ? "That key is wrong." : "The console needs the admin key, or the link that “pbig up” prints. The key is kept until this tab closes."),
    element("form", { className: "row", onsubmit }, input, element("button", { className: "primary" }, "Sign in")),
  ];
}

$("#sign-out").onclick = () => (setAdminKey(""), route());
addEventListener("hashchange", route);
route();
