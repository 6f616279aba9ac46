// What the webhooks have accepted, and how far each delivery has come.

import { get, post, watch } from "./lib/api.js";
import { action, empty, fill, h, loading, pill, problem, refilling, withCode } from "./lib/dom.js";
import { href } from "./lib/place.js";
import { ago, moment } from "./lib/words.js";

/** @import { Delivery, View, Workspace } from "./lib/types.js" */

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function deliveriesView(signal) {
  const addresses = h("div", { class: "addresses" });
  const outlet = h("div");
  const body = h("div", {}, loading("Reading the queue…"));
  const refill = refilling(body);
  /** @type {string[] | undefined} */
  let urls;

  /** @param {Delivery} delivery */
  function row({ id, service, ticket, title, received, stage, run, error, not_before }) {
    const retry = () => post(`deliveries/${id}/retry`).then(hurry);
    const next = stage === "queued" ? ` · next try ${moment(not_before)}` : "";
    return h(
      "div",
      { class: "row delivery" },
      pill(stage),
      h(
        "div",
        { class: "about" },
        run ? h("a", { href: href(`runs/${run}`), "data-row": true }, title) : h("span", {}, title),
        error && h("p", { class: "dim" }, withCode(error), next),
      ),
      h("span", { class: "dim" }, `${service} `, h("code", {}, ticket)),
      h("span", { class: "dim number", title: moment(received) }, ago(received)),
      stage === "failed" ? action("Retry", "", outlet, retry) : h("span"),
    );
  }

  async function look() {
    urls ??= Object.values(/** @type {Workspace} */ (await get("workspace")).webhooks);
    if (!urls.length) {
      const advice =
        "Start `kapell serve --webhooks webhooks.toml` to triage new GitHub and Jira tickets, and post each plan as a comment.";
      refill("off", () => empty("inbox", "Webhooks are off", withCode(advice)));
      return 60_000;
    }
    if (!addresses.firstChild)
      fill(
        addresses,
        urls.map((url) => h("code", {}, url)),
      );
    /** @type {Delivery[]} */
    const deliveries = await get("deliveries");
    refill([deliveries, deliveries.map(({ received }) => ago(received))], () =>
      deliveries.length
        ? h("div", { class: "rows" }, deliveries.map(row))
        : empty(
            "inbox",
            "No deliveries yet",
            "A ticket shows here once an allowed author files it, or it is given one of your labels.",
          ),
    );
    return 1500;
  }

  const hurry = watch(signal, look, (error) => refill(String(error), () => problem(error)));
  const header = h("header", {}, h("h1", {}, "Webhooks"), addresses);
  return { element: h("div", { class: "sheet" }, h("div", {}, header, outlet, body)) };
}
