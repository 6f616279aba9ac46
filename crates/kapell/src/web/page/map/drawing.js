// Boxes and arrows as SVG, for the map and for the pictures in reports.

import { svg } from "../lib/dom.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Arrow, Box } from "./layout.js" */

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

/** @param {string} text */
export function clipped(text, most = 32) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/**
 * @param {string} text
 * @param {string} font Its weight and size.
 */
export function widthOf(text, font) {
  if (!ruler) return text.length * 8;
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

/**
 * @param {Box} box
 * @param {string} label
 * @param {string} [caption]
 * @param {Child} [more]
 */
export function drawBox({ x, y, width, height }, label, caption, more) {
  return svg(
    "g",
    { class: "box", transform: `translate(${x} ${y})` },
    svg("rect", { y: -height / 2, width, height, rx: height > 40 ? 10 : 7 }),
    svg("text", { class: "label", x: width / 2, y: caption ? -8 : 0 }, label),
    caption && svg("text", { class: "caption", x: width / 2, y: 10 }, caption),
    more,
  );
}

/** @param {Arrow} arrow */
export function drawArrow({ line, head }) {
  return svg(
    "g",
    { class: "arrow" },
    svg("path", { class: "line", d: line }),
    svg("path", { class: "head", d: head }),
  );
}
