// The map, with the ticket and the details beside it.

import { get } from "../lib/api.js";
import { empty, fill, h, loading, problem } from "../lib/dom.js";
import { here, href } from "../lib/place.js";
import { details, overview } from "./details.js";
import { picture } from "./picture.js";
import { owners, ticketBox } from "./ticket.js";

/** @import { Routing, ServiceMap, View } from "../lib/types.js" */

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function mapView(signal) {
  const element = h("div", { class: "map" }, loading("Reading the workspace…"));
  const panel = h("div", { class: "panel" });
  /** @type {{ map: ServiceMap, drawn: ReturnType<typeof picture> } | undefined} */
  let loaded;
  /** @type {Routing | undefined} */
  let routing;

  function show() {
    if (!loaded) return;
    const chosen = details(loaded.map, here().query);
    loaded.drawn.focus(chosen?.focus);
    fill(panel, chosen?.content ?? (routing ? owners(routing) : overview(loaded.map)));
    panel.scrollTop = 0;
  }

  /** @param {Routing | undefined} next */
  function routed(next) {
    if (signal.aborted || next === routing) return;
    routing = next;
    loaded?.drawn.light(routing?.candidates ?? []);
    if (!here().query.size) show();
  }

  get("map").then(
    (/** @type {ServiceMap} */ map) => {
      loaded = { map, drawn: picture(map) };
      const ticket = ticketBox(routed, () => here().query.size && (location.hash = href("map")));
      fill(
        element,
        h("aside", { "aria-label": "Ticket and details" }, ticket, panel),
        loaded.drawn.element,
      );
      show();
    },
    (error) => {
      const advice = empty(
        "map",
        "There is no map to show",
        "Runs are under ",
        h("a", { href: href("runs") }, "Runs"),
        ".",
      );
      advice.append(problem(error));
      fill(element, advice);
    },
  );
  return { element, show };
}
