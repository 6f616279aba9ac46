// A long run at a glance: steps that ran side by side lie in lanes, one above the other.

import { fill, h, set, svg } from "../lib/dom.js";

/** @import { Step } from "./state.js" */

/** @typedef {{ step: Step, from: number, to: number }} Span Its ends are shares of the whole run. */

const WIDTH = 1000;
const THINNEST = 0.8;
/** Drawn last, and so on top. */
const URGENT = ["running", "waiting", "failed"];

/** @param {(share: number) => void} onChosen */
export function overview(onChosen) {
  const picture = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
  /** @param {MouseEvent} event */
  const onclick = (event) =>
    onChosen((event.x - track.getBoundingClientRect().x) / track.clientWidth);
  /** @type {HTMLElement} */
  const track = h("div", { class: "track", onclick }, picture, h("i"));
  const total = h("span", { class: "note" });
  const element = h(
    "div",
    { class: "overview" },
    h("span", { class: "name" }, "The whole run. Click to go to a moment."),
    track,
    total,
  );
  return {
    element,
    /** @type {(spans: Span[], length: string) => void} */
    show(spans, length) {
      /** @type {number[]} When each lane is free again. */
      const lanes = [];
      const bars = spans.map(({ step, from, to }) => {
        const free = lanes.findIndex((end) => end <= from);
        const lane = free < 0 ? lanes.length : free;
        lanes[lane] = to;
        const width = Math.max(
          step.status === "failed" ? 4 : THINNEST,
          (to - from) * WIDTH - THINNEST,
        );
        return {
          status: step.status,
          path: `M${Math.min(from * WIDTH, WIDTH - width)} ${lane + 0.12}h${width}v.76h${-width}Z`,
        };
      });
      const groups = [...Map.groupBy(bars, ({ status }) => status)].sort(
        ([a], [b]) => URGENT.indexOf(a) - URGENT.indexOf(b),
      );
      set(picture, { viewBox: `0 0 ${WIDTH} ${Math.max(1, lanes.length)}` });
      fill(
        picture,
        groups.map(([status, own]) =>
          svg("path", { "data-status": status, d: own.map(({ path }) => path).join("") }),
        ),
      );
      total.textContent = length;
    },
    /** @type {(from: number, to: number) => void} Marks the part that the rows show. */
    frame: (from, to) => void set(track, { "--from": from, "--to": to }),
  };
}
