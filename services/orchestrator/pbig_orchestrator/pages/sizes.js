// Asks for a picture at about the size that it is shown, and not at the model's own.

import { $ } from "./dom.js";
import { previewOf } from "./previews.js";

const SIDES = [128, 256, 512, 1024]; // Those that the server makes.
const MOST_IN_VIEW = 9;
const STRETCH = 1.1; // Nobody sees a picture that is enlarged by this much.

/** In CSS pixels: a picture in a dialog or on a study's sheet, and one in a row of small ones. */
export const WIDE = 300;
export const NARROW = 68;

/** The URL for showing a picture `width` CSS pixels wide. `model` can be unknown. */
export function sized(url, width, model) {
  if (previewOf(url)) return previewOf(url);
  if (model?.image_size <= SIDES[0]) return url;
  return `${url}&size=${SIDES.find((side) => side * STRETCH >= width * devicePixelRatio) ?? SIDES.at(-1)}`;
}

/** Gives the search screen the layout for a query's pictures. */
export function layOut({ images, attribute }) {
  $("#search").dataset.count = images.length > MOST_IN_VIEW ? "many" : images.length;
  $("#search").classList.toggle("in-words", Boolean(attribute));
}

/** How wide the search screen will show a view's choices, and the large picture beside them. */
export function measure({ query, target }) {
  const [screen, choices, aside] = [$("#search"), $("#choices"), $("#search aside")];
  const figure = $(target ? "#target" : "#estimate");
  const hidden = [screen, aside, figure].filter((part) => part.hidden);
  const [className, count] = [screen.className, screen.dataset.count];

  // It is laid out as it will be, and put back before anything is painted.
  for (const part of hidden) part.hidden = false;
  screen.classList.toggle("with-target", Boolean(target));
  layOut(query);
  const columns = getComputedStyle(screen).getPropertyValue("--columns");
  const widths = { choice: choices.clientWidth / columns, side: figure.clientWidth };
  for (const part of hidden) part.hidden = true;
  screen.className = className;
  screen.dataset.count = count;
  return widths;
}
