// The console's building blocks. Text is only ever set as text.

import { element, svg } from "../dom.js";

const COLOURS = ["#6a61e0", "#d9730d", "#1b9a78", "#d1458b", "#2b8fd6", "#8a8794"];

export const row = (...children) => element("div", { className: "row" }, ...children.filter(Boolean));
export const panel = (title, ...children) => element("section", { className: "panel" }, element("h2", {}, title), ...children.filter(Boolean));
export const note = (...children) => element("p", { className: "soft" }, ...children);
export const code = (text) => element("code", {}, text);
export const link = (href, ...children) => element("a", { href }, ...children);
export const badge = (text, warning) => element("span", { className: warning ? "badge warning" : "badge" }, text);
export const time = (text) => (text ? new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const bar = (value, max) => element("progress", { max, value });

export function table(headings, rows, empty) {
  if (rows.length === 0) return note(empty);
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell ?? "–"].flat())));
  const parts = [element("thead", {}, line("th", headings)), element("tbody", {}, ...rows.map((cells) => line("td", cells)))];
  return element("div", { className: "scroll" }, element("table", {}, ...parts));
}

export function facts(entries) {
  return element("dl", {}, ...Object.entries(entries).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, ...[value ?? "–"].flat())]));
}

/** Each picture is a URL and a caption. */
export function strip(pictures) {
  const figure = ([src, caption]) => element("figure", {}, element("img", { src, alt: "", loading: "lazy" }), element("figcaption", {}, caption));
  return element("div", { className: "strip" }, ...pictures.map(figure));
}

/** A line for each name in `series`, which maps numbers of answers to values. */
export function plot(title, series, answers) {
  const lines = Object.entries(series).map(([name, points]) => [name, Object.entries(points)]);
  const highest = Math.max(0, ...lines.flatMap(([, points]) => points.map(([, value]) => value)));
  if (!highest) return null;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(highest / 5))).find((n) => highest / n <= 5);
  const ticks = Array.from({ length: Math.ceil(highest / step) + 1 }, (_, i) => Number((i * step).toPrecision(6)));
  const [x, y] = [(n) => 44 + (440 * n) / answers, (value) => 190 - (180 * value) / ticks.at(-1)];
  const colour = (i) => COLOURS[i % COLOURS.length];
  const chart = svg(
    "svg",
    { class: "plot", viewBox: "0 0 500 230", role: "img", "aria-label": title },
    ...ticks.flatMap((tick) => [svg("line", { x1: x(0), x2: x(answers), y1: y(tick), y2: y(tick) }), svg("text", { x: 36, y: y(tick) + 4, "text-anchor": "end" }, tick)]),
    ...[...new Set([0, 1, 2, 3, 4].map((i) => Math.round((answers * i) / 4)))].map((n) => svg("text", { x: x(n), y: 208, "text-anchor": "middle" }, n)),
    svg("text", { x: x(answers / 2), y: 226, "text-anchor": "middle" }, "Answers"),
    ...lines.map(([, points], i) => svg("polyline", { stroke: colour(i), points: points.map(([n, value]) => `${x(n)},${y(value)}`).join(" ") })),
  );
  const key = lines.map(([name], i) => note(svg("svg", { width: 18, height: 10 }, svg("rect", { width: 12, height: 10, rx: 3, fill: colour(i) })), name));
  return panel(title, chart, row(...key));
}
