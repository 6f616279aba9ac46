// One run, live. It knows no workflow: all that it shows comes from the journal.

import { get, watch } from "../lib/api.js";
import { empty, fill, h, loading, problem } from "../lib/dom.js";
import { here, href, nearby } from "../lib/place.js";
import { counted } from "../lib/words.js";
import { changes } from "./changes.js";
import { spending } from "./cost.js";
import { graph } from "./graph.js";
import { header } from "./header.js";
import { report } from "./report.js";
import { Run } from "./state.js";
import { timeline } from "./timeline.js";
import { transcript } from "./transcript.js";

/** @import { News, View } from "../lib/types.js" */
/** @import { Step } from "./state.js" */

/** @typedef {{ element: HTMLElement, show: (run: Run, step: Step | undefined) => void }} Pane */

/** @type {{ name: string, label: string, make: () => Pane, hasSteps?: boolean }[]} */
const TABS = [
  { name: "steps", label: "Steps", make: graph, hasSteps: true },
  { name: "timeline", label: "Timeline", make: timeline, hasSteps: true },
  { name: "report", label: "Report", make: report },
  { name: "changes", label: "Changes", make: changes },
  { name: "cost", label: "Cost", make: spending, hasSteps: true },
];

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function runView(id, signal) {
  const element = h("div", { class: "one-run" }, loading("Reading the run…"));
  const hurry = watch(signal, look, fail);
  const top = header(id, hurry);
  const links = TABS.map(({ label }, index) => h("a", { "data-key": index + 1 }, label));
  const progress = h("span", { class: "note" });
  const [stage, side] = [h("div", { class: "stage" }), h("div", { class: "side" })];
  const frame = [
    top.element,
    h("nav", { class: "tabs", "aria-label": "Parts of the run" }, links, progress),
    h("div", { class: "panes" }, stage, side),
  ];
  /** @type {Run | undefined} */
  let run;
  /** @type {{ name: string, pane: Pane } | undefined} */
  let open;
  /** @type {{ leave: AbortController, pane: ReturnType<typeof transcript> } | undefined} */
  let followed;

  /** @param {Step | undefined} step */
  function follow(step) {
    if (followed?.pane.name !== step?.step) {
      followed?.leave.abort();
      const leave = new AbortController();
      followed = step && {
        leave,
        pane: transcript(id, step.step, AbortSignal.any([signal, leave.signal])),
      };
      fill(side, followed?.pane.element);
    }
    if (step) followed?.pane.show(step);
  }

  function show() {
    if (!run || signal.aborted) return;
    const { query } = here();
    const { status, workflow } = run.head;
    // Someone who watches a run, and has chosen nothing, is taken to its report when it ends.
    const isOver = status === "done" || status === "stopped";
    const usual = isOver && run.report?.length && !query.has("step") ? "report" : "steps";
    const tab =
      TABS.find(({ name }) => name === query.get("tab")) ?? TABS.find(({ name }) => name === usual);
    if (!tab) return;
    if (!top.element.isConnected) fill(element, frame);
    if (open?.name !== tab.name) {
      open = { name: tab.name, pane: tab.make() };
      fill(stage, open.pane.element);
    }
    links.forEach((link, index) => {
      link.href = nearby({ tab: TABS[index]?.name });
      link.ariaCurrent = TABS[index] === tab ? "page" : null;
    });
    const actions = run.actions();
    const left = actions.filter((step) =>
      ["pending", "running", "waiting"].includes(step.status),
    ).length;
    progress.textContent = `${left ? `${(actions.length - left).toLocaleString("en")} of ` : ""}${counted(actions.length, "step")}`;
    document.title = `${status}: ${run.title || workflow} · kapell`;
    const step = tab.hasSteps ? run.steps.get(query.get("step") ?? "") : undefined;
    top.show(run);
    follow(step);
    open.pane.show(run, step);
  }

  async function look() {
    /** @type {News} */
    const news = await get(`runs/${id}`, run?.cursor);
    if (news.run) run ??= new Run(news.run);
    run?.take(news);
    show();
    return run?.head.status === "running" ? 400 : 1000;
  }

  /** @param {unknown} error */
  function fail(error) {
    if (!run && element.querySelector("[role=alert]")) return;
    const advice = empty(
      "runs",
      "This run cannot be shown",
      h("a", { href: href("runs") }, "See all runs"),
    );
    advice.append(problem(error));
    run = undefined;
    follow(undefined);
    fill(element, advice);
  }

  return { element, show };
}
