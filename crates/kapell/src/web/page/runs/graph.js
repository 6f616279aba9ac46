// The steps, each below what it waits for, and each block around its own.
//
// A block with many steps becomes a grid of squares. Only the chosen step and its neighbours, or
// those that need attention, are then drawn in full.

import { h, icon, pill, refilling, set, svg } from "../lib/dom.js";
import { nearby } from "../lib/place.js";
import { duration } from "../lib/words.js";
import { lineage, tally } from "./state.js";

/** @import { Run, Step } from "./state.js" */

/**
 * @typedef {{ step: Step, inside?: Level }} Card
 * @typedef {object} Level What is drawn of one block's steps.
 * @property {Card[][]} layers
 * @property {[Step, Step][]} links
 * @property {Step[]} [crowd] All of them, if there are too many for cards.
 * @property {number} page Which part of the crowd is shown.
 */

const MOST_CARDS = 24;
const MOST_OPEN = 3;
const NEIGHBOURS = 3;
const SQUARES = 2000;

/**
 * For each of a block's steps, the others that it or a step inside it waits for.
 * @param {Run} run
 * @param {Step[]} steps
 */
function waitsAmong(run, steps) {
  /** @type {(step: Step) => string[]} */
  const within = (step) => [...step.waits_for, ...step.children.flatMap(within)];
  const siblings = (/** @type {Step} */ step) =>
    [...new Set(within(step))]
      .flatMap((name) => run.steps.get(name) ?? [])
      .filter((other) => other.block === step.block);
  return new Map(steps.map((step) => [step, siblings(step)]));
}

/**
 * @param {Step[]} steps
 * @param {Map<Step, Step[]>} waits
 * @param {Step | undefined} chosen
 */
function spotlight(steps, waits, chosen) {
  if (!chosen)
    return steps
      .filter(({ status }) => status === "failed" || status === "waiting")
      .slice(0, 2 * NEIGHBOURS);
  const followers = steps.filter((step) => waits.get(step)?.includes(chosen));
  return [
    ...(waits.get(chosen) ?? []).slice(0, NEIGHBOURS),
    chosen,
    ...followers.slice(0, NEIGHBOURS),
  ];
}

/**
 * @param {Run} run
 * @param {Step[]} steps
 * @param {Step[]} path The chosen step, and the blocks around it.
 * @returns {Level}
 */
function plan(run, steps, path) {
  const block = steps[0]?.block;
  const chosen = path.find((step) => step.block === block);
  const isCrowd = steps.length > MOST_CARDS;
  const waits = waitsAmong(run, steps);
  const shown = isCrowd ? spotlight(steps, waits, chosen) : steps;
  // Rounds stand side by side: their numbers give the order.
  const before = (/** @type {Step} */ step) =>
    block?.kind === "loop" ? [] : (waits.get(step) ?? []).filter((other) => shown.includes(other));
  /** @type {Map<Step, { depth: number, above: Set<Step> }>} */
  const places = new Map();
  /** @type {(step: Step) => { depth: number, above: Set<Step> }} */
  function place(step) {
    const known = places.get(step);
    if (known) return known;
    const own = { depth: 0, above: new Set(before(step)) };
    places.set(step, own);
    for (const { depth, above } of before(step).map(place)) {
      own.depth = Math.max(own.depth, depth + 1);
      above.forEach((other) => own.above.add(other));
    }
    return own;
  }
  // A wait that another already implies gets no line.
  const links = shown.flatMap((step) =>
    before(step)
      .filter((on) => !before(step).some((other) => place(other).above.has(on)))
      .map((on) => /** @type {[Step, Step]} */ ([on, step])),
  );
  const isRepeat = block?.kind === "each" || block?.kind === "loop";
  const cards = shown.map((step) => {
    const isOpen =
      step.children.length &&
      (step === chosen || (!isCrowd && (!isRepeat || steps.length <= MOST_OPEN)));
    return { step, inside: isOpen ? plan(run, step.children, path) : undefined };
  });
  const layers = [...Map.groupBy(cards, ({ step }) => place(step).depth)].sort(([a], [b]) => a - b);
  const page = chosen ? Math.floor(steps.indexOf(chosen) / SQUARES) : 0;
  return {
    layers: layers.map(([, layer]) => layer),
    links,
    crowd: isCrowd ? steps : undefined,
    page,
  };
}

/** @type {(level: Level) => unknown} */
function outline({ layers, crowd, page }) {
  return [
    crowd?.length,
    page,
    layers.map((layer) => layer.map(({ step, inside }) => [step.step, inside && outline(inside)])),
  ];
}

export function graph() {
  const element = h("div", { class: "graph" });
  const refill = refilling(element);
  /** @type {(() => void)[]} Each brings one element up to date. */
  let painters = [];
  /** @type {Map<Element, () => void>} */
  const wirings = new Map();
  const sizes = new ResizeObserver(() => wirings.forEach((wire) => wire()));
  /** @type {Step | undefined} */
  let chosen;

  /** @type {(step: Step, link: HTMLElement) => void} */
  function mark(step, link) {
    const current = step === chosen ? "step" : null;
    if (link.dataset.status !== step.status) link.dataset.status = step.status;
    if (link.ariaCurrent !== current) link.ariaCurrent = current;
  }

  /** @param {Card} card */
  function drawCard({ step, inside }) {
    const [symbol, time] = [h("span", { role: "img" }), h("span", { class: "note" })];
    const refillSymbol = refilling(symbol);
    const kind = step.children.length && !inside ? `${step.children.length} steps` : step.kind;
    const link = h(
      "a",
      {
        class: "step",
        href: nearby({ step: step.step }),
        title: step.step,
        "data-row": true,
        "data-step": step.step,
      },
      symbol,
      h("b", {}, step.label),
      kind !== "steps" && h("span", { class: "dim" }, kind),
      time,
    );
    painters.push(() => {
      mark(step, link);
      refillSymbol(step.status, () => icon(step.status));
      symbol.ariaLabel = step.status;
      time.textContent = step.to ? duration(step.to - step.from) : "";
    });
    return inside ? h("div", { class: "group" }, link, drawLevel(inside)) : link;
  }

  /** @type {(steps: Step[], page: number) => HTMLElement} */
  function drawCrowd(steps, page) {
    const counts = h("div", { class: "tally" });
    const refillCounts = refilling(counts);
    const first = page * SQUARES;
    const squares = steps.slice(first, first + SQUARES).map((step, index) => {
      const link = h("a", {
        href: nearby({ step: step.step }),
        title: step.label,
        tabindex: index ? -1 : 0,
        "data-row": true,
        "data-step": step.step,
      });
      painters.push(() => {
        mark(step, link);
        link.classList.toggle("around", lineage(chosen).includes(step));
      });
      return link;
    });
    /** @type {(step: Step | undefined, label: string) => Node | undefined} */
    const turn = (step, label) => step && h("a", { href: nearby({ step: step.step }) }, label);
    painters.push(() => {
      const numbers = tally(steps);
      refillCounts(numbers, () => [
        numbers.map(({ status, number }) =>
          pill(status, `${number.toLocaleString("en")} ${status}`),
        ),
        turn(steps[first - SQUARES], "Earlier steps"),
        turn(steps[first + SQUARES], "Later steps"),
      ]);
    });
    return h("div", { class: "crowd" }, counts, h("div", { class: "squares" }, squares));
  }

  /** @type {(level: Level) => HTMLElement} */
  function drawLevel({ layers, links, crowd, page }) {
    const cards = new Map(layers.flat().map((card) => [card.step, drawCard(card)]));
    const wires = svg("svg", { class: "wires", "aria-hidden": "true" });
    const rows = layers.map((layer) =>
      h(
        "div",
        { class: "layer" },
        layer.map(({ step }) => cards.get(step)),
      ),
    );
    const level = h("div", { class: "level" }, wires, crowd && drawCrowd(crowd, page), rows);
    /** @type {(ends: (HTMLElement | undefined)[]) => string} */
    function wire([from, to]) {
      if (!from || !to) return "";
      const [left, right] = [from, to].map((end) => end.offsetLeft + end.offsetWidth / 2);
      const [top, bottom] = [from.offsetTop + from.offsetHeight, to.offsetTop - 1];
      return `M${left} ${top}V${bottom - 21}c0 12 ${Number(right) - Number(left)} 4 ${Number(right) - Number(left)} 17v4m-3.5-4l3.5 4 3.5-4`;
    }
    const path = wires.appendChild(svg("path"));
    wirings.set(level, () =>
      set(path, { d: links.map((ends) => wire(ends.map((step) => cards.get(step)))).join("") }),
    );
    sizes.observe(level);
    return level;
  }

  return {
    element,
    /** @type {(run: Run, step: Step | undefined) => void} */
    show(run, step) {
      const hasMoved = chosen?.step !== step?.step;
      chosen = step;
      const level = plan(run, run.top, lineage(step));
      refill([run.cursor.epoch, outline(level)], () => {
        painters = [];
        wirings.clear();
        sizes.disconnect();
        return drawLevel(level);
      });
      painters.forEach((paint) => paint());
      if (hasMoved) element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    },
  };
}
