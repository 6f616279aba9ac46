// A run as the page knows it, kept up from the server's news.

/** @import { Cursor, News, Piece, Shown, StepView } from "../lib/types.js" */

/**
 * @typedef {object} Placed
 * @property {string} label Its name within its block.
 * @property {Step | undefined} block
 * @property {Step[]} children
 * @property {number} from When it began, in milliseconds. Infinity if it has not.
 * @property {number} to When it ended. A running step ends now.
 * @typedef {StepView & Placed} Step
 */

export class Run {
  /** @type {Cursor} */
  cursor = { epoch: 0, revision: 0 };
  title = "";
  /** @type {Record<string, unknown>} */
  inputs = {};
  /** @type {Piece[] | null} */
  report = null;
  /** @type {Map<string, Step>} A block comes before its steps. */
  steps = new Map();
  /** @type {Step[]} */
  top = [];

  /** @param {Shown} head */
  constructor(head) {
    this.head = head;
  }

  /** @param {News} news */
  take({ cursor, whole, title, run, report }) {
    this.cursor = cursor;
    if (whole) Object.assign(this, { title, inputs: run?.inputs, steps: new Map(), top: [] });
    if (run) [this.head, this.report] = [run, report];
    for (const view of run?.steps ?? []) {
      const known = this.steps.get(view.step);
      if (known) Object.assign(known, view);
      else this.#add(view);
    }
    this.#time();
  }

  /** @param {StepView} view */
  #add(view) {
    const block = this.steps.get(view.parent);
    const own = view.step.slice(view.parent.length).replace(/^\.|^\[(.*)\]$/s, "$1");
    const label = block?.kind === "loop" ? `Round ${own}` : own;
    const step = { ...view, label, block, children: [], from: Infinity, to: 0 };
    this.steps.set(view.step, step);
    (block?.children ?? this.top).push(step);
  }

  /** A block lasts from the start of its first step to the end of its last. */
  #time() {
    const now = Date.now();
    for (const step of [...this.steps.values()].reverse()) {
      step.from = step.started ? Date.parse(step.started) : Infinity;
      const end =
        step.status === "running" ? now : step.from + Math.floor((step.seconds ?? 0) * 1000);
      step.to = step.started ? end : 0;
      for (const child of step.children) {
        [step.from, step.to] = [Math.min(step.from, child.from), Math.max(step.to, child.to)];
      }
    }
  }

  /** The steps that do something themselves, as opposed to blocks. */
  actions() {
    return [...this.steps.values()].filter((step) => !step.children.length);
  }
}

/**
 * The step, and the blocks around it.
 * @param {Step | undefined} step
 * @returns {Step[]}
 */
export function lineage(step) {
  return step ? [step, ...lineage(step.block)] : [];
}

/** @param {Step[]} steps */
export function tally(steps) {
  return [...Map.groupBy(steps, (step) => step.status)].map(([status, group]) => ({
    status,
    number: group.length,
  }));
}
