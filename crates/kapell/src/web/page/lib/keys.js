// Keys that work everywhere.

import { h, modal } from "./dom.js";

/** @type {Record<string, string>} */
const VIEWS = { m: "map", r: "runs", w: "webhooks" };
const HELP = [
  ["g m", "Go to the map"],
  ["g r", "Go to the runs"],
  ["g w", "Go to the webhooks"],
  ["/", "Type a ticket, or search"],
  ["j k", "Next or previous run, step or entry"],
  ["← ↑ ↓ →", "Move between services on the map"],
  ["+ - 0", "Zoom the map, or fit it"],
  ["1 2 3 4 5", "Switch a run's tabs"],
  ["Ctrl ⏎", "Triage the ticket"],
  ["Esc", "Close, or go back"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

export function showKeys() {
  const rows = HELP.flatMap(([keys = "", does]) => [
    h(
      "dt",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
    h("dd", {}, does),
  ]);
  modal("Keyboard shortcuts", h("dl", { class: "keys" }, rows));
}

/** @param {number} by */
function moveAmongRows(by) {
  const rows = [...document.querySelectorAll("main [data-row]")].filter((row) =>
    row.checkVisibility(),
  );
  const at = rows.findIndex((row) => row === document.activeElement);
  const row = rows[at < 0 ? 0 : at + by];
  if (row instanceof HTMLElement) row.focus();
}

/**
 * A view offers a key by marking an element with `data-key`.
 * @param {() => void} toggleTheme
 */
export function listenForKeys(toggleTheme) {
  let previous = "";
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const view = previous === "g" && VIEWS[key];
    previous = "";
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) {
      if (key === "Escape") target.blur();
      return;
    }
    previous = key;
    // Of two with the same key, the later is the nearer at hand.
    const offered = [...document.querySelectorAll(`main [data-key="${CSS.escape(key)}"]`)].at(-1);
    if (view) location.hash = `#/${view}`;
    else if (key === "?") showKeys();
    else if (key === "t") toggleTheme();
    else if (key === "j" || key === "k") moveAmongRows(key === "j" ? 1 : -1);
    else if (offered instanceof HTMLElement) offered[key === "/" ? "focus" : "click"]();
    else return;
    event.preventDefault();
  });
}
