// What a person can give a model beside attributes: a prompt, a description, or a sketch.

import { suggest } from "./completions.js";
import { $ } from "./dom.js";
import { notify } from "./notice.js";
import { askForPrompt, typedPrompt } from "./prompt.js";
import { text } from "./text.js";

const SENT_SIDE = 128;
const canvas = $("#sketch canvas");
const pen = canvas.getContext("2d");
const suggestions = [suggest($("#description"), $("#description-completions")), suggest($("#prompt-text"), $("#prompt-completions"))];
let drawn = false;

export function showGiven({ name, condition, samples, completions }) {
  for (const takeFrom of suggestions) takeFrom(completions ? name : undefined);
  askForPrompt(condition === "prompt");
  $("#describe").hidden = condition !== "text";
  $("#sketch").hidden = condition !== "edges" && condition !== "image";
  if (!$("#sketch").hidden) $("#sketch img").src = samples[0];
  clear();
}

/** The part of a new session's condition. */
export function readGiven() {
  if (typedPrompt()) return { text: typedPrompt() };
  const description = $("#describe input").value.trim();
  if (!$("#describe").hidden && description) return { text: description };
  if ($("#sketch").hidden || !drawn) return {};
  const small = Object.assign(document.createElement("canvas"), { width: SENT_SIDE, height: SENT_SIDE });
  const context = Object.assign(small.getContext("2d"), { fillStyle: "#fff", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, SENT_SIDE, SENT_SIDE);
  context.drawImage(canvas, 0, 0, SENT_SIDE, SENT_SIDE);
  return { image: small.toDataURL("image/jpeg", 0.92) };
}

function clear() {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  $("#sketch input").value = "";
  $("#sketch img").hidden = drawn = false;
}

function lineTo({ offsetX, offsetY }) {
  const scale = canvas.width / canvas.clientWidth;
  pen.lineTo(offsetX * scale, offsetY * scale);
  pen.stroke();
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  Object.assign(pen, { lineWidth: 6, lineCap: "round", lineJoin: "round" }).beginPath();
  drawn = true;
  lineTo(event);
};
canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && lineTo(event);
$("#sketch button").onclick = clear;

$("#sketch input").onchange = async ({ target: { files: [file] } }) => {
  if (!file) return;
  try {
    const picture = await createImageBitmap(file);
    const side = Math.min(picture.width, picture.height);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.imageSmoothingQuality = "high";
    pen.drawImage(picture, (picture.width - side) / 2, (picture.height - side) / 2, side, side, 0, 0, canvas.width, canvas.height);
    $("#sketch img").hidden = drawn = true;
  } catch {
    $("#sketch input").value = "";
    notify(text("framing.unreadable"), 8);
  }
};
