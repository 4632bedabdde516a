// Chips for fixing a model's attributes, or leaving them open.

import { element } from "./dom.js";

export function showAttributes(container, attributes, condition = {}) {
  container.hidden = attributes.length === 0;
  container.replaceChildren(
    ...attributes.map(({ name, values }) => {
      const fixed = Object.hasOwn(condition, name) ? condition[name] : "";
      const chips = ["", ...values].map((value) =>
        element(
          "label",
          { className: "chip" },
          element("input", { type: "radio", name: `attribute:${name}`, value, checked: value === fixed }),
          element("span", {}, value || "not sure"),
        ),
      );
      return element("fieldset", {}, element("legend", {}, name), ...chips);
    }),
  );
}

export function readCondition(container) {
  const fixed = [...container.querySelectorAll(":checked")].filter((input) => input.value);
  return Object.fromEntries(fixed.map(({ name, value }) => [name.replace("attribute:", ""), value]));
}
