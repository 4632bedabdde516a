// One open session: sends its requests one at a time, and draws each view as its pictures come.

import { call, Problem, TIMEOUT_MS } from "./api.js";
import { isInApp } from "./branding.js";
import { showMessage } from "./dom.js";
import { Downloads } from "./downloads.js";
import { tellHostDeleted } from "./host.js";
import { notify, notifyIfSlow } from "./notice.js";
import { forgetPreviews } from "./previews.js";
import { explain, showRefusal } from "./refusals.js";
import { forget } from "./saved.js";
import { sized, WIDE } from "./sizes.js";
import { text } from "./text.js";

// How long the last question stays for the next one's pictures, before placeholders take its place.
const HOLD_MS = { slow: 200, fast: 3000 };

/** Nothing else depends on the list of models, so a session opens without it if need be. */
async function listModels() {
  try {
    return (await (await fetch("v1/models", { signal: AbortSignal.timeout(TIMEOUT_MS / 4) })).json()).models ?? [];
  } catch {
    return [];
  }
}

/** Firefox has no channel for a frame whose storage is blocked. */
function otherTabs(id) {
  try {
    return new BroadcastChannel(`pbig:${id}`);
  } catch {
    return new MessageChannel().port1;
  }
}

export class Session {
  view;
  busy = false;
  /** The key of the heading for when it can't be opened. */
  failureTitle = "message.no-search";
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
  #refused = false; // Since the view was drawn. A request that failed may still have been stored.

  constructor(id, token, signal, draw) {
    Object.assign(this, { id, token, signal, draw });
    this.#downloads = new Downloads(this);
    this.#tabs = otherTabs(id);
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
        const view = await notifyIfSlow(this.request("POST", path, body), text("wait.working"), this.signal);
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
      forgetPreviews();
      this.onPicture = undefined;
      this.#tabs.postMessage("changed");
      forget(this.id);
      tellHostDeleted(this);
      if (!isInApp()) history.replaceState(null, "", location.pathname);
      showMessage(text("delete.done-title"), text("delete.done"), { leave: this.view.return_url });
    });
  }

  /**
   * Runs `work`, tells the person about a refusal, and resolves to whether there was none.
   * Without `vital` work, the screen has nothing left to offer.
   */
  async guard(work, { vital = false } = {}) {
    try {
      await work();
      return true;
    } catch (error) {
      if (this.signal.aborted) return false;
      if (!(error instanceof Problem)) throw error;
      if (error.view) {
        await this.#catchUp(error);
      } else if (error.status === 404 && this.onGone) {
        await this.onGone();
      } else if (error.status === 404) {
        const deleted = error.reason === "deleted";
        forget(this.id);
        if (deleted) tellHostDeleted(this);
        showMessage(text(this.failureTitle), deleted ? explain(error) : text("message.search-gone"), { leave: this.view?.return_url });
      } else if (error.status === 401) {
        showMessage(text(this.failureTitle), text("message.wrong-link"));
      } else if (vital || !this.view) {
        showRefusal(this.view ? "message.fault" : this.failureTitle, error);
      } else {
        this.#refused = true;
        notify(explain(error), 8);
      }
      return false;
    }
  }

  /** The server also moves a session on by itself, as when a participant stays away. It never answers for them. */
  async #catchUp({ status, view }) {
    const [before, refused] = [this.view, this.#refused];
    await this.guard(() => this.#show(view));
    if (!status || !before) return;
    const elsewhere = !refused && view.answers !== before.answers;
    if (elsewhere) notify(text("search.moved-on"), 8);
    else if (view.query) notify(text("search.out-of-date"), 8);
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
      await notifyIfSlow(all, text("wait.picture"), this.signal);
    }
    this.signal.throwIfAborted();
    const news = view.revision - (this.view?.revision ?? 0);
    if (news > 0 || (news === 0 && view.study?.seconds)) {
      this.view = view;
      this.#refused = false;
      this.#downloads.dropBefore(view.revision);
      this.onPicture = undefined;
      this.draw(this);
    }
    const isOpen = () => !this.signal.aborted && this.view.revision === view.revision && view.query;
    for (const download of downloads) download.then(() => isOpen() && this.onPicture?.());
  }

  /** Fetches a picture that its view doesn't. */
  decode(url) {
    return notifyIfSlow(this.#downloads.decode(this.sized(url, WIDE), this.view, this.signal), text("wait.picture"), this.signal);
  }
}

function raise(error) {
  if (error) throw error;
}
