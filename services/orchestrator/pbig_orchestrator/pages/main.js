// Chooses the screen from the address. Tokens stay in its fragment, which no server sees.

import { Problem } from "./api.js";
import { $, ask, notify, showMessage } from "./dom.js";
import { showResult } from "./result.js";
import { resumeHash, saveGuestToken, searches } from "./saved.js";
import { showSearch } from "./search.js";
import { Session } from "./session.js";
import { showStart } from "./start.js";

let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());

  const guest = location.hash.match(/^#guest=([\w-]+)/);
  if (guest) {
    saveGuestToken(guest[1]);
    history.replaceState(null, "", location.pathname);
  }
  const [latest] = searches();
  if (!location.hash && latest?.status === "active") history.replaceState(null, "", resumeHash(latest));

  if (location.hash.startsWith("#session=")) {
    const [, id, token] = location.hash.match(/^#session=(\w+)\.([\w-]+)/) ?? [];
    if (id) await openSession(id, token, signal);
    else showMessage("This search can’t be opened", "part of the link is missing");
    return;
  }
  try {
    await showStart(signal);
  } catch (error) {
    if (error instanceof Problem) showMessage("Something went wrong", error.message);
    else if (!signal.aborted) throw error;
  }
}

function openSession(id, token, signal) {
  const draw = (session) => {
    // A person who came from a team's app starts their next search there.
    $("#session-menu a").hidden = Boolean(session.view.return_url);
    (session.view.status === "finished" ? showResult : showSearch)(session);
  };
  const session = new Session(id, token, signal, draw);
  $("#share").onclick = async () => {
    $("#share-dialog input").value = location.href;
    $("#copy").hidden = !navigator.clipboard; // Browsers offer it only on HTTPS and localhost.
    const closed = ask($("#share-dialog"));
    $("#share-dialog input").select();
    if (!(await closed)) return;
    await navigator.clipboard.writeText(location.href);
    notify("Copied.");
  };
  $("#delete").onclick = async () => (await ask($("#delete-dialog"))) && session.erase();
  return session.refresh();
}

addEventListener("hashchange", route);
addEventListener("pageshow", route);
