// The box that a ticket is typed into, and the owners that it is routed to.

import { post } from "../lib/api.js";
import { action, fill, h, problem, withCode } from "../lib/dom.js";
import { href } from "../lib/place.js";
import { percent } from "../lib/words.js";
import { sourceLink } from "../text/source.js";
import { section } from "./details.js";
import { LIKELY } from "./picture.js";

/** @import { Routing } from "../lib/types.js" */

const TYPING_PAUSE = 120;
/** Below this, a runner-up would be listed at 0%. */
const POSSIBLE = 0.005;

/** It outlasts a visit to another view. */
let draft = "";

/**
 * @param {(routing: Routing | undefined) => void} onRouted
 * @param {() => void} onTyped
 */
export function ticketBox(onRouted, onTyped) {
  const outlet = h("div");
  const box = h("textarea", {
    id: "ticket",
    rows: 3,
    placeholder: "Describe a problem, or paste an error. Its owners light up as you type.",
    "data-key": "/",
    oninput: () => {
      onTyped();
      typed();
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) triage.click();
    },
  });
  /** @param {boolean} no_model */
  const start = (no_model) => async () => {
    const { run } = await post("triage", { text: box.value, no_model });
    location.hash = href(`runs/${run}`);
  };
  const triage = action("Triage", "primary", outlet, start(false));
  const cheap = action("Without a model", "", outlet, start(true));
  let timer = 0;
  let isAsking = false;

  /** One request is out at a time, so answers cannot pass each other. */
  async function ask() {
    if (isAsking) return;
    isAsking = true;
    for (let text; text !== box.value;) {
      text = box.value;
      try {
        onRouted(text.trim() ? await post("route", { text }) : undefined);
        fill(outlet);
      } catch (error) {
        onRouted(undefined);
        fill(outlet, problem(error));
      }
    }
    isAsking = false;
  }

  function typed() {
    draft = box.value;
    triage.disabled = cheap.disabled = !draft.trim();
    clearTimeout(timer);
    timer = setTimeout(ask, TYPING_PAUSE);
  }

  box.value = draft;
  typed();
  const buttons = h("div", { class: "buttons" }, triage, cheap);
  return h(
    "div",
    { class: "ticket" },
    h("label", { for: "ticket" }, "Ticket"),
    box,
    buttons,
    outlet,
  );
}

/** @param {Routing} routing */
export function owners({ candidates, warnings }) {
  const likely = candidates.filter(
    ({ probability }, rank) => rank === 0 || probability >= (rank < 3 ? POSSIBLE : LIKELY),
  );
  const cards = likely.map(({ repo, probability, reasons, files }, rank) =>
    h(
      "div",
      { class: "candidate" },
      h(
        "a",
        { class: "entry", href: href("map", { service: repo }), "data-row": true },
        h("b", {}, repo),
        h("span", { class: "note" }, percent(probability)),
      ),
      h("div", { class: "meter", "--share": probability }),
      h(
        "ul",
        { class: "dim" },
        reasons.map((reason) => h("li", {}, withCode(reason))),
      ),
      files.slice(0, rank ? 1 : 4).map((lead) => sourceLink({ ...lead, repo }, lead.text)),
    ),
  );
  return [
    section("Likely owners", cards),
    ...warnings.map((warning) => h("p", { class: "remark" }, withCode(warning))),
  ];
}
