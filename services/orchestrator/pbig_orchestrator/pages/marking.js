// Marks a part on a picture: an outline round the union of its boxes, and the rest faded.

import { $, svg } from "./dom.js";

/** The SVG paths, in a unit square. The boxes' edges cut it into cells that are wholly in or out. */
function paths(boxes) {
  const edges = (axis) =>
    [...new Set([0, 1, ...boxes.flatMap((box) => [box[axis], box[axis + 2]])])].sort((a, b) => a - b);
  const [xs, ys] = [edges(0), edges(1)];
  const inside = (i, j) =>
    boxes.some(([x0, y0, x1, y1]) => x0 <= xs[i] && xs[i + 1] <= x1 && y0 <= ys[j] && ys[j + 1] <= y1);
  let rest = "";
  let outline = "";
  for (const [i, x] of xs.entries()) {
    for (const [j, y] of ys.entries()) {
      const [right, bottom] = [xs[i + 1], ys[j + 1]];
      if (right && bottom && !inside(i, j)) rest += `M${x} ${y}H${right}V${bottom}H${x}Z`;
      if (i && right && inside(i, j) !== inside(i - 1, j)) outline += `M${x} ${y}V${bottom}`;
      if (j && bottom && inside(i, j) !== inside(i, j - 1)) outline += `M${x} ${y}H${right}`;
    }
  }
  return { rest, outline };
}

/** Marks `part` on the <img> in a positioned container. With no part, it takes the mark off. */
export function markPart(container, part) {
  $(".marking", container)?.remove();
  if (!part) return;
  const layers = Object.entries(paths(part.boxes)).map(([name, d]) => svg("path", { class: name, d }));
  $("img", container).after(svg("svg", { class: "marking", viewBox: "0 0 1 1", "aria-hidden": true }, ...layers));
}
