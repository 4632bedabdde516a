// Puts a session's pictures on the page.

import { $, countAnswers, element } from "./dom.js";

/** Shows a picture of the current view in a container's <img>, or hides the <img> if there is none. */
export function setPicture(container, picture) {
  const image = $("img", container);
  image.hidden = !picture;
  if (picture && image.getAttribute("src") !== picture.image) image.src = picture.image;
}

/** Frames that are already in the strip stay as they are. With `open`, each frame is a button. */
export function showFilmstrip(list, estimates, open) {
  const urls = new Set(estimates.map(({ image }) => image));
  for (const item of [...list.children]) if (!urls.has(item.dataset.image)) item.remove();
  estimates.forEach((estimate, i) => {
    if (list.children[i]?.dataset.image === estimate.image) return;
    const image = element("img", { src: estimate.image, alt: `Estimate after ${countAnswers(estimate.answers)}` });
    const caption = element("span", { ariaHidden: "true" }, String(estimate.answers));
    const frame = open ? element("button", { onclick: () => open(estimate) }) : element("div");
    frame.append(image, caption);
    const item = element("li", {}, frame);
    item.dataset.image = estimate.image;
    list.insertBefore(item, list.children[i] ?? null);
  });
  list.scrollLeft = list.scrollWidth;
}

/** Gives a function that shows a URL in `image`. While one loads, only the latest is kept for next. */
export function preview(image, first) {
  let wanted = (image.src = first);
  const catchUp = () => image.complete && image.getAttribute("src") !== wanted && (image.src = wanted);
  image.onload = image.onerror = catchUp;
  return (url) => ((wanted = url), catchUp());
}
