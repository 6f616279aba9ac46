// When each step ran. Only the rows in sight are in the page.

import { empty, h, icon, refilling, set } from "../lib/dom.js";
import { nearby } from "../lib/place.js";
import { duration } from "../lib/words.js";

/** @import { Run, Step } from "./state.js" */

const ROW = 28;
const SPARE_ROWS = 20;
/** A pause this long, as for an approval overnight, would squeeze all the work into a sliver. */
const LONG_PAUSE = 30_000;
const TICKS = [1, 2, 5, 10, 20, 50, 100, 200, 500].concat(
  [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21_600].map((seconds) => seconds * 1000),
);

/**
 * A clock that stands still during long pauses.
 * @param {Step[]} steps By their start.
 */
function workingClock(steps) {
  const start = steps[0]?.from ?? 0;
  /** @type {{ from: number, length: number }[]} */
  const pauses = [];
  let reached = start;
  for (const step of steps) {
    if (step.from - reached > LONG_PAUSE)
      pauses.push({ from: reached, length: step.from - reached });
    reached = Math.max(reached, step.kind === "approve" ? step.from : step.to);
  }
  const paused = (/** @type {number} */ time) =>
    pauses.reduce((sum, { from, length }) => sum + Math.max(0, Math.min(length, time - from)), 0);
  return {
    at: (/** @type {number} */ time) => Math.min(time, reached) - start - paused(time),
    end: reached,
    paused: paused(reached),
  };
}

export function timeline() {
  const axis = h("div", { class: "axis" });
  const rows = h("div", { class: "bars" });
  const element = h("div", { class: "timeline", onscroll: draw }, axis, rows);
  const [refillAxis, refillRows] = [refilling(axis), refilling(rows)];
  /** @type {Step[]} */
  let steps = [];
  /** @type {Step | undefined} */
  let chosen;
  let epoch = 0;

  /** @type {(step: Step, position: number) => HTMLElement} */
  function row(step, position) {
    const name = h(
      "span",
      { class: "name", title: step.step },
      icon(step.status),
      h("span", {}, step.step),
    );
    const attributes = {
      href: nearby({ step: step.step }),
      "data-status": step.status,
      "data-row": true,
      "aria-current": step === chosen && "step",
    };
    return h(
      "a",
      { ...attributes, "--top": `${position * ROW}px` },
      name,
      h("span", { class: "track" }, h("i")),
      h("span", { class: "note" }),
    );
  }

  function draw() {
    const clock = workingClock(steps);
    const total = Math.max(1, clock.at(clock.end));
    const tick = TICKS.find((length) => total / length <= 7) ?? total / 7;
    const marks = Array.from(
      { length: steps.length ? Math.floor(total / tick) + 1 : 0 },
      (_, index) => index * tick,
    );
    set(element, { "--tick": tick / total });
    refillAxis([marks, clock.paused], () => [
      h(
        "span",
        { class: "name" },
        clock.paused > 0 && `${duration(clock.paused)} of waiting is left out`,
      ),
      h(
        "span",
        { class: "track" },
        marks.map((time, index) =>
          h("span", { "--index": index }, time ? duration(time).replace(/\.0| 00\w/, "") : "0"),
        ),
      ),
    ]);
    const first = Math.max(0, Math.floor(element.scrollTop / ROW) - SPARE_ROWS);
    const visible = steps.slice(first, first + Math.ceil(innerHeight / ROW) + 2 * SPARE_ROWS);
    set(rows, { "--height": `${steps.length * ROW}px` });
    refillRows([epoch, chosen?.step, visible.map(({ step, status }) => [step, status])], () =>
      steps.length
        ? visible.map((step, index) => row(step, first + index))
        : empty("queued", "No step has started yet"),
    );
    visible.forEach(({ from, to }, index) => {
      const link = /** @type {HTMLElement} */ (rows.children[index]);
      set(link, { "--from": clock.at(from) / total, "--to": clock.at(to) / total });
      if (link.lastChild) link.lastChild.textContent = duration(to - from);
    });
  }

  return {
    element,
    /** @type {(run: Run, step: Step | undefined) => void} */
    show(run, step) {
      steps = run
        .actions()
        .filter(({ to }) => to)
        .sort((a, b) => a.from - b.from);
      [chosen, epoch] = [step, run.cursor.epoch];
      draw();
    },
  };
}
