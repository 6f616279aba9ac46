// The workspace's runs, newest first.

import { get, watch } from "../lib/api.js";
import { empty, h, icon, loading, pill, problem, refilling, withCode } from "../lib/dom.js";
import { here, href } from "../lib/place.js";
import { ago, cost, counted, duration, moment, spent, tokens } from "../lib/words.js";

/** @import { Listed, Summary, View } from "../lib/types.js" */

const PAGE = 100;
const FILTERS = {
  All: "",
  "Needs you": "waiting,interrupted",
  Running: "running",
  Failed: "failed,stopped",
  Done: "done",
};

/** @param {Summary} summary */
function row({ run, workflow, title, status, started, ended, usage }) {
  return h(
    "a",
    { class: "row run", href: href(`runs/${run}`), "data-row": true },
    pill(status),
    h("span", { class: "about" }, title || workflow),
    h("span", {}, h("span", { class: "tag" }, workflow)),
    h("code", { class: "dim" }, run),
    h("span", { class: "dim number", title: spent(usage) }, tokens(usage) > 0 && cost(usage)),
    h("span", { class: "dim number" }, ended && duration(Date.parse(ended) - Date.parse(started))),
    h("span", { class: "dim number", title: moment(started) }, ago(started)),
  );
}

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function listView(signal) {
  let limit = PAGE;
  const total = h("span", { class: "dim" });
  const search = h("input", {
    type: "search",
    placeholder: "Search runs",
    "aria-label": "Search runs",
    "data-key": "/",
    oninput: restart,
  });
  const filters = Object.entries(FILTERS).map(([label, status]) =>
    h("a", { href: href("runs", { status }), "data-statuses": status }, label),
  );
  const body = h("div", {}, loading("Reading the runs…"));
  const refill = refilling(body);

  /** @param {Listed} listed */
  function table({ runs, more, total }) {
    if (!total) {
      const advice = [
        h("a", { href: href("map") }, "Type a ticket on the map"),
        ...withCode(", or start one with `kapell triage`."),
      ];
      return empty("runs", "No runs yet", advice);
    }
    if (!runs.length)
      return empty("search", "No run matches", "Try other words, or another status.");
    const extend = () => {
      limit += PAGE;
      hurry();
    };
    return [
      h("div", { class: "rows" }, runs.map(row)),
      more && h("button", { class: "button older", onclick: extend }, "Show older runs"),
    ];
  }

  async function look() {
    /** @type {Listed} */
    const listed = await get("runs", {
      limit,
      status: here().query.get("status") ?? "",
      words: search.value,
    });
    total.textContent = listed.total ? counted(listed.total, "run") : "";
    refill([listed, listed.runs.map(({ started }) => ago(started))], () => table(listed));
    return 2000;
  }

  function restart() {
    limit = PAGE;
    hurry();
  }

  const hurry = watch(signal, look, (error) => refill(String(error), () => problem(error)));
  const header = h(
    "header",
    {},
    h("h1", {}, "Runs"),
    total,
    h("nav", { class: "segments", "aria-label": "Status" }, filters),
    h("label", { class: "search" }, icon("search"), search),
  );
  return {
    element: h("div", { class: "sheet" }, h("div", {}, header, body)),
    show(query) {
      for (const filter of filters)
        filter.ariaCurrent =
          filter.dataset.statuses === (query.get("status") ?? "") ? "true" : null;
      restart();
    },
  };
}
