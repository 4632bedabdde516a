// A square frame over a photo. The photo is moved and zoomed with a mouse, fingers or keys.

import { element } from "./dom.js";

const MARGIN = 0.1; // Of the canvas, on each side of the frame. framing.css has it too.
const MOST_KEPT = 3072; // Pixels a side. Phones refuse much larger canvases.
const SENT = { least: 32, most: 512 };
const STEP = 0.03; // Of the frame, for one key press.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 0.1, "=": 0.1, "-": -0.1 };

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** A file as a canvas: upright, on white, and of a size that is quick to draw. Null if it is no picture. */
export async function readPhoto(file) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return null;
  const scale = Math.min(MOST_KEPT / Math.max(bitmap.width, bitmap.height), 1);
  const [width, height] = [bitmap.width, bitmap.height].map((length) => Math.ceil(length * scale));
  const photo = element("canvas", { width, height });
  whitened(photo).drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return photo;
}

function whitened(canvas) {
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "#fff", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  return context;
}

export class Cropper {
  #canvas;
  #zoom;
  #photo;
  #centre; // Of the frame, in the photo's pixels.
  #pointers = new Map();

  /** `zoom` is a slider, in doublings. At 0 the frame is the largest square in the photo. */
  constructor(canvas, zoom) {
    this.#canvas = canvas;
    this.#zoom = zoom;
    zoom.oninput = () => this.#change(0, 0, 0);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, [event.clientX, event.clientY]);
    };
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) => this.#pointers.delete(pointerId);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#change(0, 0, -clamp(event.deltaY / 400, -0.25, 0.25));
    };
    canvas.onkeydown = (event) => {
      const [[x, y], doublings] = [ARROWS[event.key] ?? [0, 0], ZOOM_KEYS[event.key] ?? 0];
      if (!(x || y || doublings) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.#change(STEP * x, STEP * y, doublings);
    };
  }

  show(photo) {
    this.#photo = photo;
    this.#centre = [photo.width / 2, photo.height / 2];
    this.#pointers.clear();
    this.#zoom.value = 0;
    this.#change(0, 0, 0);
  }

  /** Forgets the photo. */
  clear() {
    this.#photo = undefined;
    whitened(this.#canvas);
  }

  /** What is in the frame, as a square canvas. It is white wherever the frame is off the photo. */
  crop() {
    const side = clamp(Math.round(this.#side), SENT.least, SENT.most);
    return this.#draw(element("canvas", { width: side, height: side }), 0);
  }

  get #side() {
    return Math.min(this.#photo.width, this.#photo.height) / 2 ** this.#zoom.value;
  }

  /** The photo follows the middle of the pointers, and grows as two of them part. */
  #drag({ pointerId, clientX, clientY }) {
    if (!this.#pointers.has(pointerId)) return;
    const spread = () => {
      const [a, b] = this.#pointers.values();
      return b ? Math.max(Math.hypot(a[0] - b[0], a[1] - b[1]), 1) : 1;
    };
    const [[x, y], before] = [this.#pointers.get(pointerId), spread()];
    this.#pointers.set(pointerId, [clientX, clientY]);
    const unit = this.#canvas.clientWidth * (1 - 2 * MARGIN) * this.#pointers.size;
    this.#change((clientX - x) / unit, (clientY - y) / unit, Math.log2(spread() / before));
  }

  /** Moves the photo by shares of the frame, and zooms it. The frame's middle stays on the photo. */
  #change(right, down, doublings) {
    if (!this.#photo) return;
    this.#zoom.value = Number(this.#zoom.value) + doublings;
    const [x, y] = this.#centre;
    this.#centre = [
      clamp(x - right * this.#side, 0, this.#photo.width),
      clamp(y - down * this.#side, 0, this.#photo.height),
    ];
    this.#draw(this.#canvas, MARGIN);
  }

  #draw(canvas, margin) {
    const scale = (canvas.width * (1 - 2 * margin)) / this.#side;
    const [left, top] = this.#centre.map((middle) => canvas.width / 2 - middle * scale);
    whitened(canvas).drawImage(this.#photo, left, top, this.#photo.width * scale, this.#photo.height * scale);
    return canvas;
  }
}
