// Fetches the pictures of a session's views, for however long the model takes to draw them.

import { failure, Problem, persist, TIMEOUT_MS } from "./api.js";
import { element } from "./dom.js";
import { Lane } from "./lane.js";
import { measure, sized, WIDE } from "./sizes.js";

/** Each picture that a view needs, in order, with its width in CSS pixels. A result has its own size. */
function needed(view) {
  // Fetching a semi-viewed target starts its clock, so that waits until the person is ready.
  if (["ready", "viewing"].includes(view.study?.stage)) return [];
  const { choice, side } = view.query ? measure(view) : { side: WIDE };
  return [
    [view.target?.image, side],
    ...(view.query?.images ?? []).map((url) => [url, choice]),
    [view.estimate?.image, side],
    [view.best?.image, side],
    [view.result?.image, Infinity],
  ].filter(([url]) => url);
}

/** Resolves to false if time runs out, or `signal` aborts, first. */
function decodeInTime(image, milliseconds, signal) {
  return new Promise((resolve, reject) => {
    // Taking the source away ends the download, but may leave `decode` pending for ever.
    const giveUp = () => {
      resolve(false);
      image.removeAttribute("src");
    };
    const timer = setTimeout(giveUp, milliseconds);
    signal.addEventListener("abort", giveUp);
    image
      .decode()
      .then(() => resolve(true), reject)
      .finally(() => {
        clearTimeout(timer);
        signal.removeEventListener("abort", giveUp);
      });
  });
}

export class Downloads {
  #session;
  #lane = new Lane(3);
  #all = new Map(); // By the URL in a view: its `image` once it is decoded, or its `error`.

  constructor(session) {
    this.#session = session;
    session.signal.addEventListener("abort", () => this.dropBefore(Infinity));
  }

  get(url) {
    return this.#all.get(url);
  }

  /** Starts on what a view lacks. Gives a promise for each of its pictures. */
  fetchFor(view) {
    return [...new Map(needed(view))].map(([url, width]) => {
      let download = this.#all.get(url);
      // A result that was shown reduced, as the estimate or the best, is fetched again in full.
      if (!download || download.error || (width === Infinity && download.width !== width)) {
        download?.cancel.abort();
        download = this.#start(url, width, view);
        this.#all.set(url, download);
      }
      download.revision = Math.max(download.revision, view.revision);
      return download.done;
    });
  }

  /** Ends and forgets what only earlier views need. */
  dropBefore(revision) {
    for (const [url, download] of this.#all) {
      if (download.revision >= revision) continue;
      download.cancel.abort();
      this.#all.delete(url);
    }
  }

  #start(url, width, view) {
    const { model, slow } = this.#session;
    const src = width === Infinity ? url : sized(url, width, model);
    const download = { width, revision: view.revision, cancel: new AbortController() };
    const { signal } = download.cancel;
    const decode = () => this.decode(src, view, signal);
    download.done = (slow ? this.#lane.run(decode) : decode()).then(
      (image) => Object.assign(download, { image }),
      (error) => Object.assign(download, { error: signal.aborted ? undefined : error }),
    );
    return download;
  }

  /** A download may have stalled, so it is begun again from time to time. The drawing goes on. */
  decode(src, view, signal) {
    let attempts = 0; // Each gets longer, so that a large picture arrives on a slow connection.
    return persist(async () => {
      for (;;) {
        signal.throwIfAborted();
        const image = element("img", { src, draggable: false });
        let fault;
        try {
          if (await decodeInTime(image, TIMEOUT_MS * ++attempts, signal)) return image;
        } catch (error) {
          fault = error;
        }
        signal.throwIfAborted();
        // An <img> can't tell an outage from a deleted session, a withdrawn picture or a broken model.
        const now = await this.#session.request("GET");
        const same = now.revision === view.revision && now.study?.stage === view.study?.stage;
        if (!same) throw new Problem(0, { view: now });
        if (!fault) continue;
        const reply = await fetch(src, { signal: AbortSignal.timeout(TIMEOUT_MS * attempts) });
        throw reply.status === 500 || reply.status === 429 ? await failure(reply) : fault;
      }
    }, signal);
  }
}
