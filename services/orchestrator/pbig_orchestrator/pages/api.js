// The HTTP API. Session calls are safe to repeat, so they are repeated until the server answers.

import { notifyWait } from "./notice.js";
import { keepPreviews } from "./previews.js";
import { text } from "./text.js";

export const TIMEOUT_MS = 20_000;

export class Problem extends Error {
  constructor(status, { detail = "the server refused the request", reason, errors, view, ending }) {
    super(detail);
    Object.assign(this, { status, reason, errors, view, ending });
  }
}

/** Repeats `attempt` until it succeeds, throws a Problem, or `signal` aborts. */
export async function persist(attempt, signal) {
  let failures = 0;
  let endWait;
  try {
    for (;;) {
      signal.throwIfAborted();
      try {
        const result = await attempt();
        signal.throwIfAborted();
        return result;
      } catch (error) {
        if (error instanceof Problem || signal.aborted) throw error;
        // Only a newcomer, or somebody past a rate limit, is asked to wait for more than a second.
        const busy = error.retryAfter > 1;
        failures += busy ? 2 : 1;
        endWait?.();
        if (failures >= 2) endWait = notifyWait(text(busy ? "wait.busy" : "wait.reconnecting"), signal);
        const wait = error.retryAfter || Math.min(0.25 * 2 ** failures, 3);
        await new Promise((resolve) => setTimeout(resolve, wait * 1000 * (1 + Math.random() / 4)));
      }
    }
  } finally {
    endWait?.();
  }
}

export const randomText = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** With `keepalive`, the request outlasts the page. A `long` one may have to wait for a model. */
export function call(method, path, { token, body, signal, keepalive, long }) {
  // Each repeat carries the same one, so a lost reply makes no second key or job.
  const headers = method === "POST" ? { "Idempotency-Key": randomText(), Prefer: "previews" } : {};
  if (token) headers.Authorization = `Bearer ${token}`;
  const isFile = body instanceof ArrayBuffer;
  if (body) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  let patience = TIMEOUT_MS * (isFile || long ? 30 : 1);
  return persist(async () => {
    const reply = await fetch(`v1/${path}`, {
      method,
      headers,
      keepalive,
      body: isFile ? body : body && JSON.stringify(body),
      signal: AbortSignal.timeout(patience),
    }).catch((error) => {
      if (error.name === "TimeoutError") patience += TIMEOUT_MS; // The server may only be slow.
      throw error;
    });
    if (!reply.ok) throw await failure(reply);
    return reply.status === 204 ? null : keepPreviews(await reply.json());
  }, signal);
}

/** A Problem, unless a repeat may help. */
export async function failure(reply) {
  if (reply.status <= 500 && ![408, 429].includes(reply.status)) return new Problem(reply.status, await reply.json().catch(() => ({})));
  return Object.assign(new Error(reply.statusText), { retryAfter: Number(reply.headers.get("Retry-After")) });
}
