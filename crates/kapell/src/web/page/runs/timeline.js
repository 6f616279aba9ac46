// When each step ran. Only the rows in sight are in the page.

import { empty, fill, h, icon, refilling, set } from "../lib/dom.js";
import { nearby } from "../lib/place.js";
import { duration } from "../lib/words.js";
import { overview } from "./overview.js";

/** @import { Run, Step } from "./state.js" */

const ROW = 28;
const LONG_RUN = 40;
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

/**
 * Round times from `from` to `to`.
 * @param {number} from
 * @param {number} to
 */
function ticks(from, to) {
  const gap = TICKS.find((length) => (to - from) / length <= 7) ?? (to - from) / 7;
  const first = Math.ceil(from / gap) * gap;
  const marks = Array.from(
    { length: Math.floor((to - first) / gap) + 1 },
    (_, index) => first + index * gap,
  );
  /** @param {number} time */
  const label = (time) =>
    gap < 1000 && to > 1000 ? `${time / 1000}s` : duration(time).replace(/\.0| 00\w|(?<=^0)ms/, "");
  return marks.map((time) => ({ at: (time - from) / (to - from), label: label(time) }));
}

export function timeline() {
  const axis = h("div", { class: "axis" });
  const rows = h("div", { class: "bars" });
  const grid = h("div", { class: "grid", "aria-hidden": "true" });
  const scroller = h("div", { class: "scrolled", onscroll: draw }, rows);
  const whole = overview((share) =>
    goTo(steps.findLastIndex(({ from }) => clock.at(from) < share * total)),
  );
  const element = h(
    "div",
    { class: "timeline" },
    whole.element,
    axis,
    h("div", { class: "plot" }, grid, scroller),
  );
  const [refillAxis, refillRows] = [refilling(axis), refilling(rows)];
  /** @type {Step[]} */
  let steps = [];
  let clock = workingClock(steps);
  /** @type {Step | undefined} */
  let chosen;
  let [epoch, total] = [0, 1];

  /** @param {number} position */
  function goTo(position) {
    scroller.scrollTop = position * ROW - scroller.clientHeight / 2;
  }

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

  /** In a long run, the axis covers only the rows in sight. */
  function span() {
    const first = Math.floor(scroller.scrollTop / ROW);
    const seen = steps.slice(first, first + Math.ceil(scroller.clientHeight / ROW) + 1);
    if (steps.length <= LONG_RUN || !seen[0]) return { from: 0, to: total };
    const from = clock.at(seen[0].from);
    return { from, to: Math.max(from + 1, ...seen.map(({ to }) => clock.at(to))) };
  }

  function draw() {
    set(rows, { "--height": `${steps.length * ROW}px` });
    const { from, to } = span();
    const marks = steps.length ? ticks(from, to) : [];
    whole.frame(from / total, to / total);
    refillAxis([marks, clock.paused], () => {
      fill(
        grid,
        h("span"),
        h(
          "span",
          { class: "track" },
          marks.map(({ at }) => h("span", { "--at": at })),
        ),
      );
      return [
        h(
          "span",
          { class: "name" },
          clock.paused > 0 && `${duration(clock.paused)} of waiting is left out`,
        ),
        h(
          "span",
          { class: "track" },
          marks.map(({ at, label }) => h("span", { "--at": at }, label)),
        ),
      ];
    });
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW) - SPARE_ROWS);
    const near = steps.slice(first, first + Math.ceil(innerHeight / ROW) + 2 * SPARE_ROWS);
    refillRows([epoch, chosen?.step, near.map(({ step, status }) => [step, status])], () =>
      steps.length
        ? near.map((step, index) => row(step, first + index))
        : empty("queued", "No step has started yet"),
    );
    const share = (/** @type {number} */ time) =>
      Math.max(0, Math.min(1, (clock.at(time) - from) / (to - from)));
    near.forEach((step, index) => {
      const link = /** @type {HTMLElement} */ (rows.children[index]);
      set(link, { "--from": share(step.from), "--to": share(step.to) });
      if (link.lastChild) link.lastChild.textContent = duration(step.to - step.from);
    });
  }

  return {
    element,
    /** @type {(run: Run, step: Step | undefined) => void} */
    show(run, step) {
      const isFirst = !steps.length;
      steps = run
        .actions()
        .filter(({ to }) => to)
        .sort((a, b) => a.from - b.from);
      clock = workingClock(steps);
      [chosen, epoch, total] = [step, run.cursor.epoch, Math.max(1, clock.at(clock.end))];
      whole.element.hidden = steps.length <= LONG_RUN;
      whole.show(
        steps.map((step) => ({
          step,
          from: clock.at(step.from) / total,
          to: clock.at(step.to) / total,
        })),
        duration(total),
      );
      draw();
      if (isFirst && step?.to) goTo(steps.indexOf(step));
    },
  };
}
