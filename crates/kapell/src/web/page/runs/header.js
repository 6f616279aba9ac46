// The top of a run: what it is, how it stands, and what can be done with it.

import { post } from "../lib/api.js";
import { action, h, icon, modal, pill, refilling, withCode } from "../lib/dom.js";
import { href } from "../lib/place.js";
import { ago, duration, moment, spent } from "../lib/words.js";
import { block } from "../text/block.js";
import { questionCard } from "./question.js";

/** @import { Shown } from "../lib/types.js" */
/** @import { Run } from "./state.js" */

const UNFINISHED = ["running", "waiting", "interrupted"];

/** @param {Run} run */
function showInputs({ inputs }) {
  const rows = Object.entries(inputs).map(([name, value]) =>
    h("section", { class: "turn" }, h("h3", {}, name), block(value)),
  );
  modal("Inputs", h("div", { class: "scroller" }, rows)).classList.add("wide");
}

/** @param {Shown} head */
function notices({ status, error, pauses = [] }) {
  /** @type {(text: string) => Node} */
  const callout = (text) =>
    h(
      "div",
      { class: "callout", "data-status": status },
      icon(status),
      h("p", { class: "reason" }, withCode(text)),
    );
  const paused = pauses.map(
    ({ step, reason, until }) =>
      `\`${step}\` is paused${until ? ` until ${moment(until)}` : ""}: ${reason}`,
  );
  const cut =
    status === "interrupted"
      ? ["Its process ended before it did. A resume repeats no finished step."]
      : [];
  return [...(error ? [error] : []), ...paused, ...cut].map(callout);
}

/**
 * @param {string} id
 * @param {() => void} onActed
 */
export function header(id, onActed) {
  const [title, facts, buttons] = [
    h("div", { class: "title" }),
    h("div", { class: "meta" }),
    h("div", { class: "buttons" }),
  ];
  const [said, asked, outlet, time] = [h("div"), h("div"), h("div"), h("span")];
  const refills = {
    title: refilling(title),
    facts: refilling(facts),
    buttons: refilling(buttons),
    said: refilling(said),
    asked: refilling(asked),
  };

  function confirmCancel() {
    const cancel = action("Cancel the run", "danger", outlet, async () => {
      dialog.close();
      await post(`runs/${id}/cancel`);
      onActed();
    });
    const keep = h(
      "button",
      { class: "button", autofocus: true, onclick: () => dialog.close() },
      "Keep it",
    );
    const text = h(
      "p",
      {},
      "Its agents and commands end now. Finished steps are kept, and it can be resumed.",
    );
    const dialog = modal(
      "Cancel this run?",
      h("div", { class: "scroller" }, text, h("div", { class: "buttons" }, keep, cancel)),
    );
  }

  /** @param {Shown} head */
  function offers({ status, questions, pauses, options }) {
    const budget = h("input", {
      size: 14,
      placeholder: "New budget: $5",
      "aria-label": "New budget",
    });
    const resume = () =>
      post(`runs/${id}/resume`, { budget: budget.value.trim() || null }).then(onActed);
    const canResume =
      !["running", "done"].includes(status) &&
      Boolean(pauses || !questions || status === "interrupted");
    return [
      canResume && Boolean(options?.budget) && budget,
      UNFINISHED.includes(status) &&
        h("button", { class: "button", onclick: confirmCancel }, "Cancel"),
      canResume && action("Resume", "primary", outlet, resume),
    ];
  }

  const back = h(
    "a",
    { class: "tool", href: href("runs"), "aria-label": "All runs", "data-key": "Escape" },
    icon("back"),
  );
  return {
    element: h(
      "header",
      { class: "heading" },
      h("div", { class: "headline" }, back, h("div", {}, title, facts), buttons),
      h("div", { class: "notices" }, outlet, said, asked),
    ),
    /** @param {Run} run */
    show(run) {
      const { head } = run;
      const {
        status,
        workflow,
        started,
        ended,
        usage,
        sandbox,
        limits = [],
        backends = [],
        questions = [],
      } = head;
      const until = status === "running" ? Date.now() : Date.parse(ended ?? "");
      time.textContent = until ? duration(until - Date.parse(started)) : "";
      refills.title([run.title, status], () => [
        h("h1", { title: run.title }, run.title || workflow),
        pill(status),
      ]);
      refills.facts([ago(started), usage, sandbox, backends], () => [
        h("span", { class: "tag" }, workflow),
        h("code", {}, head.run),
        h("span", { title: moment(started) }, ago(started)),
        time,
        h("span", {}, spent(usage)),
        h(
          "span",
          {},
          backends.map(({ name, model }) => (model ? `${name} (${model})` : name)).join(", "),
        ),
        sandbox &&
          h(
            "span",
            { title: limits.join("\n") },
            sandbox === "none" ? "no sandbox" : `sandbox: ${sandbox}`,
          ),
        Object.keys(run.inputs).length > 0 &&
          h("button", { class: "more", onclick: () => showInputs(run) }, "Inputs"),
      ]);
      refills.buttons([status, questions.length, head.pauses], () => offers(head));
      refills.said([status, head.error, head.pauses], () => notices(head));
      refills.asked(questions, () =>
        questions.map((question) => questionCard(id, question, onActed)),
      );
    },
  };
}
