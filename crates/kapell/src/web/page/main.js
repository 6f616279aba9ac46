// The frame around the views, and the choice of view by the address.

import { deliveriesView } from "./deliveries.js";
import { get, onReach } from "./lib/api.js";
import { empty, h, icon } from "./lib/dom.js";
import { listenForKeys, showKeys } from "./lib/keys.js";
import { here } from "./lib/place.js";
import { mapView } from "./map/view.js";
import { listView } from "./runs/list.js";
import { runView } from "./runs/view.js";

/** @import { View, Workspace } from "./lib/types.js" */

const main = h("main");
const name = h("span", { class: "workspace" });
const notice = h("div", { class: "offline", role: "alert", hidden: true });
const tabs = Object.entries({ map: "Map", runs: "Runs", webhooks: "Webhooks" }).map(
  ([path, label]) => h("a", { href: `#/${path}`, "data-path": path }, label),
);

/** @type {{ path: string, leave: AbortController, view: View } | undefined} */
let current;

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {View}
 */
function open(path, signal) {
  const run = /^runs\/(\w+)$/.exec(path)?.[1];
  if (run) return runView(run, signal);
  if (path === "runs") return listView(signal);
  if (path === "webhooks") return deliveriesView(signal);
  if (path === "map") return mapView(signal);
  return {
    element: empty("map", "There is no such page", h("a", { href: "#/map" }, "Go to the map")),
  };
}

function navigate() {
  const { path, query } = here();
  if (current?.path !== path) {
    current?.leave.abort();
    document.querySelector("dialog")?.close();
    const leave = new AbortController();
    const active = tabs.find((tab) => tab.dataset.path === path.split("/")[0]);
    for (const tab of tabs) tab.ariaCurrent = tab === active ? "page" : null;
    document.title = `${active?.textContent ?? "Not found"} · kapell`;
    current = { path, leave, view: open(path, leave.signal) };
    main.replaceChildren(current.view.element);
  }
  current.view.show?.(query);
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  // Back on the system's theme, the page follows the system again.
  if (next === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system";
}

/** @type {(symbol: "theme" | "keys", label: string, onclick: () => void) => HTMLElement} */
const tool = (symbol, label, onclick) =>
  h("button", { class: "tool", title: label, "aria-label": label, onclick }, icon(symbol));

applyTheme();
document.body.replaceChildren(
  h(
    "header",
    { class: "top" },
    h("a", { class: "brand", href: "#/map" }, h("img", { src: "icon.svg", alt: "" }), "kapell"),
    name,
    h("nav", { "aria-label": "Views" }, tabs),
    tool("keys", "Keyboard shortcuts", showKeys),
    tool("theme", "Switch between light and dark", toggleTheme),
  ),
  notice,
  main,
);
onReach((problem) => {
  notice.hidden = !problem;
  notice.textContent = problem ?? "";
});
listenForKeys(toggleTheme);
addEventListener("hashchange", navigate);
navigate();
get("workspace").then(
  (/** @type {Workspace} */ { root }) => {
    name.textContent = root.split("/").at(-1) || root;
    name.title = root;
  },
  // The notice already says that the server is gone.
  () => {},
);
