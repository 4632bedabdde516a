// The pictures that came inside replies, which then need no request of their own.

const MOST_KEPT = 400; // Enough for a usual search's filmstrip. Any other picture is fetched.
const kept = new Map();

/** A data URL that shows the picture at `url`, if one came. */
export const previewOf = (url) => kept.get(url);

export function keepPreviews(reply) {
  for (const [url, preview] of Object.entries(reply?.previews ?? {})) kept.set(url, preview);
  for (const url of [...kept.keys()].slice(0, -MOST_KEPT)) kept.delete(url);
  return reply;
}

export const forgetPreviews = () => kept.clear();
