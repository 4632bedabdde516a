// One open session: sends its requests one at a time, and draws each view once it has loaded.

import { call, failure, persist, Problem, TIMEOUT_MS } from "./api.js";
import { element, sentence, showMessage } from "./dom.js";
import { notify } from "./notice.js";
import { forget } from "./saved.js";

/** Taking its source away ends a download that has stalled. */
function decodeInTime(image, milliseconds) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      image.removeAttribute("src");
      reject(new Error("the picture didn't arrive"));
    }, milliseconds);
    image.decode().then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export class Session {
  view;
  busy = false;
  /** Replaces the message that the session is gone. */
  onGone;
  #images = new Map();
  #tabs;
  #stale = false;

  constructor(id, token, signal, draw) {
    Object.assign(this, { id, token, signal, draw });
    this.#tabs = new BroadcastChannel(`pbig:${id}`);
    this.#tabs.onmessage = () => this.refresh();
    signal.addEventListener("abort", () => this.#tabs.close());
    document.addEventListener("visibilitychange", () => document.hidden || this.refresh(), { signal });
  }

  /** The decoded <img> for a URL in the current view. */
  image(url) {
    return this.#images.get(url);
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
        const view = await this.request("POST", path, body);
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
    // Fetching a semi-viewed target starts its clock, so that waits until the person is ready.
    const timed = ["ready", "viewing"].includes(view.study?.stage);
    const pictures = [view.estimate, view.best, !timed && view.target, view.result].filter(Boolean);
    const urls = [...(view.query?.images ?? []), ...pictures.map(({ image }) => image)];
    const images = await Promise.all(urls.map((url) => this.image(url) ?? this.decode(url, view)));
    const news = view.revision - (this.view?.revision ?? 0);
    if (news < 0 || (news === 0 && !view.study?.seconds)) return;
    this.view = view;
    this.#images = new Map(urls.map((url, i) => [url, images[i]]));
    this.draw(this);
  }

  decode(src, view = this.view) {
    let attempts = 0; // Each gets longer, so that a large picture arrives on a slow connection.
    return persist(async () => {
      const image = element("img", { src, draggable: false });
      try {
        await decodeInTime(image, TIMEOUT_MS * ++attempts);
      } catch (error) {
        // An <img> can't tell an outage from a deleted session, a withdrawn picture or a broken model.
        const now = await this.request("GET");
        const same = now.revision === view.revision && now.study?.stage === view.study?.stage;
        if (!same) throw new Problem(0, { view: now });
        const reply = await fetch(src, { signal: AbortSignal.timeout(TIMEOUT_MS) });
        throw reply.status === 500 || reply.status === 429 ? await failure(reply) : error;
      }
      return image;
    }, this.signal);
  }
}
