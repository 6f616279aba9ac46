// What a run has spent, and on which steps.

import { empty, h, refilling } from "../lib/dom.js";
import { nearby } from "../lib/place.js";
import { cost, count, tokens } from "../lib/words.js";

/** @import { Usage } from "../lib/types.js" */
/** @import { Run } from "./state.js" */

const MOST_ROWS = 200;

/** @param {Run} run */
function content({ head: { usage: total }, steps }) {
  if (!tokens(total)) return empty("done", "Nothing spent", "No step has called a model.");
  const weight = (/** @type {Usage} */ usage) =>
    total.cost_usd ? (usage.cost_usd ?? 0) : tokens(usage);
  const spenders = [...steps.values()].flatMap(({ step, usage }) =>
    usage ? [{ step, usage }] : [],
  );
  spenders.sort((a, b) => weight(b.usage) - weight(a.usage));
  const most = weight(spenders[0]?.usage ?? total);
  const figures = {
    "at list prices": cost(total),
    "tokens in": count(total.input),
    "tokens out": count(total.output),
    "read from cache": count(total.cache_read),
    "written to cache": count(total.cache_write),
  };
  const rows = spenders
    .slice(0, MOST_ROWS)
    .map(({ step, usage }) =>
      h(
        "a",
        { class: "row spender", href: nearby({ step }), "data-row": true },
        h("code", { class: "about" }, step),
        h("div", { class: "meter", "--share": weight(usage) / most }),
        h("span", { class: "dim number" }, `${count(tokens(usage))} tokens`),
        h("span", { class: "number" }, cost(usage)),
      ),
    );
  return [
    h(
      "div",
      { class: "tiles" },
      Object.entries(figures).map(([label, figure]) => h("div", {}, h("b", {}, figure), label)),
    ),
    h("div", { class: "rows" }, rows),
    spenders.length > MOST_ROWS &&
      h("p", { class: "remark" }, `${spenders.length - MOST_ROWS} cheaper steps are left out.`),
  ];
}

export function spending() {
  const body = h("div");
  const refill = refilling(body);
  return {
    element: h("div", { class: "sheet" }, body),
    /** @param {Run} run */
    show: (run) => refill(run.head.usage, () => content(run)),
  };
}
