// Operator calls, and the buttons that make them.

import { call, Problem } from "../api.js";
import { $, ask, element, sentence } from "../dom.js";
import { notify } from "../notice.js";

export const adminKey = () => sessionStorage.getItem("pbig:admin") ?? "";
export const setAdminKey = (key) => sessionStorage.setItem("pbig:admin", key);

export const admin = ({ signal }, method, path, body) => call(method, path, { token: adminKey(), body, signal });

/** Runs `work`, says why it was refused if it was, and redraws the page. */
export async function attempt(context, work) {
  try {
    await work();
  } catch (error) {
    if (error instanceof Problem) notify(sentence(error.message), 8);
    else if (!context.signal.aborted) throw error;
  }
  context.redraw();
}

/** With a `warning`, it asks first. */
export function action(context, label, work, warning) {
  const button = element("button", { type: "button" }, label);
  button.onclick = async () => {
    if (warning) {
      $("dialog h2").textContent = `${label}?`;
      $("dialog p").textContent = warning;
      $("dialog .danger").textContent = `Yes, ${label.toLowerCase()}`;
      if (!(await ask($("dialog")))) return;
    }
    button.disabled = true;
    await attempt(context, work);
    button.disabled = false;
  };
  return button;
}
