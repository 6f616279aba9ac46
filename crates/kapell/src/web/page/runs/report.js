// A run's report, or its result if it has none.

import { empty, h, refilling } from "../lib/dom.js";
import { block } from "../text/block.js";
import { markdown } from "../text/markdown.js";

/** @import { Run } from "./state.js" */

/** @param {Run} run */
function content({ head: { report: text = "", result, status }, report: pieces }) {
  if (pieces?.length) {
    async function copy() {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    }
    const button = h("button", { class: "button copy", onclick: copy }, "Copy as Markdown");
    return [isSecureContext && button, markdown(pieces)];
  }
  if (result !== null) return block(result);
  const isOver = !["running", "waiting", "interrupted"].includes(status);
  return isOver
    ? empty("file", "No report", "This workflow gives no report or result.")
    : empty("file", "No report yet", "It is written when the run ends.");
}

export function report() {
  const body = h("div");
  const refill = refilling(body);
  return {
    element: h("div", { class: "sheet narrow" }, body),
    /** @param {Run} run */
    show: (run) => refill([run.cursor.epoch, run.head.status, run.head.ended], () => content(run)),
  };
}
