// Text shown exactly as it is.

import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/words.js";

const LINE = 100;

/**
 * A long text shows its start, and the rest on request.
 * @param {unknown} value
 */
export function block(value, style = "", lines = 30) {
  const text = (typeof value === "string" ? value : JSON.stringify(value, null, 2)).trimEnd();
  const start = text
    .slice(0, lines * LINE)
    .split("\n")
    .slice(0, lines)
    .join("\n");
  const shown = h("pre", {}, start);
  function showAll() {
    fill(shown, text);
    more.remove();
  }
  const more = h(
    "button",
    { class: "more", onclick: showAll },
    `Show all ${counted(text.length, "character")}`,
  );
  return h("div", { class: `block ${style}` }, shown, start.length < text.length && more);
}
