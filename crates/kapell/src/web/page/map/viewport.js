// Panning and zooming a picture.

import { h, icon, set } from "../lib/dom.js";

/** @import { Box } from "./layout.js" */

const MARGIN = 28;
/** Room for the legend and the buttons. */
const FOOT = 44;
const DRAG = 4;

/**
 * @param {SVGSVGElement} frame
 * @param {SVGGElement} picture
 * @param {{ width: number, height: number }} size
 */
export function viewport(frame, picture, size) {
  let [x, y, scale] = [0, 0, 1];
  /** Until the user moves it, it follows the window. */
  let isFitted = true;
  let hasDragged = false;
  const apply = () => set(picture, { transform: `translate(${x} ${y}) scale(${scale})` });

  function fit() {
    const [width, height] = [frame.clientWidth, frame.clientHeight - FOOT];
    const most = Math.min((width - 2 * MARGIN) / size.width, (height - 2 * MARGIN) / size.height);
    scale = Math.max(0.05, Math.min(1.25, most));
    [x, y] = [(width - size.width * scale) / 2, (height - size.height * scale) / 2];
    isFitted = true;
    apply();
  }

  /** @type {(across: number, down: number) => void} */
  function pan(across, down) {
    [x, y, isFitted] = [x + across, y + down, false];
    apply();
  }

  /** @param {number} factor */
  function zoom(factor, left = frame.clientWidth / 2, top = frame.clientHeight / 2) {
    const by = Math.max(0.05, Math.min(3, scale * factor)) / scale;
    scale *= by;
    pan((left - x) * (1 - by), (top - y) * (1 - by));
  }

  /** @param {Box} box */
  function reveal(box) {
    const [left, top] = [x + (box.x + box.width / 2) * scale, y + box.y * scale];
    const isInSight = left > 0 && left < frame.clientWidth && top > 0 && top < frame.clientHeight;
    if (!isInSight) pan(frame.clientWidth / 2 - left, frame.clientHeight / 2 - top);
  }

  frame.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const { left, top } = frame.getBoundingClientRect();
      // A pinch comes as a wheel with Ctrl, in small steps.
      const factor = Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002));
      zoom(factor, event.clientX - left, event.clientY - top);
    },
    { passive: false },
  );
  frame.addEventListener("pointerdown", (first) => {
    const held = new AbortController();
    let last = first;
    hasDragged = false;
    const move = (/** @type {PointerEvent} */ next) => {
      hasDragged ||= Math.hypot(next.x - first.x, next.y - first.y) > DRAG;
      if (!hasDragged || next.pointerId !== first.pointerId) return;
      pan(next.x - last.x, next.y - last.y);
      last = next;
    };
    addEventListener("pointermove", move, held);
    for (const end of ["pointerup", "pointercancel"])
      addEventListener(end, () => held.abort(), held);
  });
  // The click that ends a drag chooses nothing.
  frame.addEventListener("click", (event) => hasDragged && event.stopPropagation(), true);
  new ResizeObserver(() => isFitted && fit()).observe(frame);

  /** @type {(symbol: string, label: string, key: string, onclick: () => void) => HTMLElement} */
  const button = (symbol, label, key, onclick) =>
    h(
      "button",
      { class: "tool", title: label, "aria-label": label, "data-key": key, onclick },
      icon(symbol),
    );
  const buttons = h(
    "div",
    { class: "zoom" },
    button("minus", "Zoom out", "-", () => zoom(0.8)),
    button("fit", "Fit the map", "0", fit),
    button("plus", "Zoom in", "+", () => zoom(1.25)),
  );
  return { buttons, reveal };
}
