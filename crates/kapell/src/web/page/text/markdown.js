// A report, built from the pieces that the server made of its Markdown.

import { fill, h, svg } from "../lib/dom.js";
import { clipped, drawArrow, drawBox, widthOf } from "../map/drawing.js";
import { layOut } from "../map/layout.js";
import { showSource } from "./source.js";

/** @import { Piece } from "../lib/types.js" */

const DEEPEST = 40;
const MOST_BOXES = 100;

/** @param {string} text */
function code(text) {
  const [, path, line] = /^([^\s:]*[^\s:\d][./][^\s:]+):(\d{1,8})(?:-\d+)?$/.exec(text) ?? [];
  const span = h("code", {}, text);
  if (!path || !/\.[a-z]\w*$|\//i.test(path)) return span;
  return h(
    "button",
    { class: "cite", onclick: () => showSource({ path, line: Number(line) }) },
    span,
  );
}

/**
 * Draws a Mermaid flowchart of plain boxes and arrows, which is what kapell's reports hold.
 * @param {string} source
 */
function flowchart(source) {
  const [kind = "", ...lines] = source.trim().split(/\s*\n\s*/);
  const boxes = lines.flatMap((line) => {
    const [, id, written] = /^(\w+)\["([^"]*)"\]$/.exec(line) ?? [];
    if (!id || !written) return [];
    const label = clipped(
      written.replace(/#(\d{1,6});/g, (_, point) => String.fromCodePoint(Number(point))),
    );
    return [{ id, label, width: widthOf(label, "600 14px") + 28 }];
  });
  const links = lines.flatMap((line) => {
    const [, from, to] = /^(\w+) --> (\w+)$/.exec(line) ?? [];
    return from && to ? [{ from, to }] : [];
  });
  const isPlain = kind.startsWith("flowchart") && boxes.length + links.length === lines.length;
  if (!isPlain || !boxes.length || boxes.length > MOST_BOXES) return undefined;
  const layout = layOut(boxes, links, { height: 34, across: 48, down: 16 });
  const [width, height] = [layout.width + 4, layout.height + 4];
  const drawn = boxes.flatMap(({ id, label }) => {
    const box = layout.boxes.get(id);
    return box ? [drawBox(box, label)] : [];
  });
  const frame = {
    class: "drawing",
    viewBox: `-2 -2 ${width} ${height}`,
    width,
    role: "img",
    "aria-label": source,
  };
  return h("figure", {}, svg("svg", frame, [...layout.arrows.values()].map(drawArrow), drawn));
}

/** @param {[string, string]} opening */
function element([name, detail]) {
  if (name === "a")
    return h("a", { href: detail, title: detail, target: "_blank", rel: "noreferrer" });
  if (name === "ol") return h("ol", { start: detail });
  return h(/** @type {keyof HTMLElementTagNameMap} */ (name), { "data-language": detail || null });
}

/** @param {Piece[]} pieces */
export function markdown(pieces) {
  const root = h("article", { class: "prose" });
  /** @type {HTMLElement[]} */
  const open = [];
  for (const piece of pieces) {
    const parent = open[Math.min(open.length, DEEPEST) - 1] ?? root;
    if (piece === "close") {
      const closed = open.pop();
      const drawn = closed?.dataset.language === "mermaid" && flowchart(closed.textContent);
      if (drawn) closed?.replaceWith(drawn);
    } else if ("open" in piece) open.push(parent.appendChild(element(piece.open)));
    else if ("code" in piece) parent.append(code(piece.code));
    else parent.append(...fill(h("span"), piece.text).childNodes);
  }
  return root;
}
