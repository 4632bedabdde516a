// One open session: sends its requests one at a time, and draws each view as its pictures come.

import { call, Problem, TIMEOUT_MS } from "./api.js";
import { sentence, showMessage } from "./dom.js";
import { Downloads } from "./downloads.js";
import { notify, notifyIfSlow } from "./notice.js";
import { forget } from "./saved.js";
import { sized, WIDE } from "./sizes.js";

// How long the last question stays for the next one's pictures, before placeholders take its place.
const HOLD_MS = { slow: 200, fast: 3000 };
const DRAWING = "Drawing the picture…";

/** Nothing else depends on the list of models, so a session opens without it if need be. */
async function listModels() {
  try {
    return (await (await fetch("v1/models", { signal: AbortSignal.timeout(TIMEOUT_MS / 4) })).json()).models ?? [];
  } catch {
    return [];
  }
}

export class Session {
  view;
  busy = false;
  /** Replaces the message that the session is gone. */
  onGone;
  /** Called when a picture of the open question has arrived or failed. `draw` sets it. */
  onPicture;
  /** As the API lists it. It is undefined for one that is no longer on offer. */
  model;
  #models = listModels();
  #downloads;
  #tabs;
  #stale = false;

  constructor(id, token, signal, draw) {
    Object.assign(this, { id, token, signal, draw });
    this.#downloads = new Downloads(this);
    this.#tabs = new BroadcastChannel(`pbig:${id}`);
    this.#tabs.onmessage = () => this.refresh();
    signal.addEventListener("abort", () => this.#tabs.close());
    document.addEventListener("visibilitychange", () => document.hidden || this.refresh(), { signal });
  }

  get slow() {
    return this.model?.slow ?? true;
  }

  /** The decoded <img> for a URL in the current view, once it is there. */
  image(url) {
    return this.#downloads.get(url)?.image;
  }

  hasFailed(url) {
    const error = this.#downloads.get(url)?.error;
    return Boolean(error && !error.view); // With a newer view, it is asked for again.
  }

  /** A picture's URL, for showing it `width` CSS pixels wide. */
  sized(url, width) {
    return sized(url, width, this.model);
  }

  request(method, path = "", body = undefined, keepalive = false) {
    return call(method, `sessions/${this.id}${path}`, { token: this.token, body, signal: this.signal, keepalive });
  }

  /** Tells the server something that the person needn't wait for, even as the page closes. */
  report(path, body) {
    return this.request("POST", path, body, true).catch((error) => {
      if (!(error instanceof Problem || this.signal.aborted)) throw error;
    });
  }

  /** Reads the session again, without holding up an answer that is given meanwhile. */
  async refresh() {
    this.#stale = this.busy;
    if (!this.busy) await this.guard(async () => this.#show(await this.request("GET")));
  }

  /** Resolves to whether the server took the change. */
  async change(path, body) {
    if (this.busy) return false;
    this.busy = true;
    try {
      return await this.guard(async () => {
        const view = await notifyIfSlow(this.request("POST", path, body), "Working on it…", this.signal);
        this.#tabs.postMessage("changed");
        await this.#show(view);
      });
    } finally {
      this.busy = false;
      if (this.#stale) this.refresh();
    }
  }

  erase() {
    return this.guard(async () => {
      await this.request("DELETE");
      this.#downloads.dropBefore(Infinity);
      this.onPicture = undefined;
      this.#tabs.postMessage("changed");
      forget(this.id);
      history.replaceState(null, "", location.pathname);
      showMessage("Deleted", "Its answers and pictures are gone from the server");
    });
  }

  /** Runs `work`, tells the person about a refusal, and resolves to whether there was none. */
  async guard(work) {
    try {
      await work();
      return true;
    } catch (error) {
      if (this.signal.aborted) return false;
      if (!(error instanceof Problem)) throw error;
      if (error.view) {
        await this.guard(() => this.#show(error.view));
        if (error.status) notify("This search had moved on in another window. Here is where it stands.");
      } else if (error.status === 404 && this.onGone) {
        await this.onGone();
      } else if (error.status === 404 || error.status === 401 || !this.view) {
        if (error.status === 404) forget(this.id);
        showMessage("This search can’t be opened", error.message);
      } else {
        notify(sentence(error.message), 8);
      }
      return false;
    }
  }

  async #show(view) {
    this.model = (await this.#models).find(({ name }) => name === view.model);
    if (view.revision < (this.view?.revision ?? 0)) return;
    const downloads = this.#downloads.fetchFor(view);
    const all = Promise.all(downloads.map(async (download) => raise((await download).error)));
    if (view.query) {
      await Promise.race([all, new Promise((resolve) => setTimeout(resolve, HOLD_MS[this.slow ? "slow" : "fast"]))]);
      this.guard(() => all);
    } else {
      await notifyIfSlow(all, DRAWING, this.signal);
    }
    this.signal.throwIfAborted();
    const news = view.revision - (this.view?.revision ?? 0);
    if (news > 0 || (news === 0 && view.study?.seconds)) {
      this.view = view;
      this.#downloads.dropBefore(view.revision);
      this.onPicture = undefined;
      this.draw(this);
    }
    const isOpen = () => !this.signal.aborted && this.view.revision === view.revision && view.query;
    for (const download of downloads) download.then(() => isOpen() && this.onPicture?.());
  }

  /** Fetches a picture that its view doesn't. */
  decode(url) {
    return notifyIfSlow(this.#downloads.decode(this.sized(url, WIDE), this.view, this.signal), DRAWING, this.signal);
  }
}

function raise(error) {
  if (error) throw error;
}
