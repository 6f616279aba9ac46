// A `file:line`, and the code there.

import { get } from "../lib/api.js";
import { fill, h, loading, modal, problem } from "../lib/dom.js";

/** @import { Excerpt, Place } from "../lib/types.js" */

/** @param {Place} place */
export async function showSource({ repo, path, line }) {
  const title = h("code", {}, `${repo ? `${repo}/` : ""}${path}:${line}`);
  const body = h("div", { class: "source", tabindex: 0 }, loading("Reading…"));
  const foot = h("footer", { class: "dim" });
  modal(title, body, foot).classList.add("wide");
  try {
    /** @type {Excerpt} */
    const excerpt = await get("source", { repo, path, line });
    const { first, lines, total } = excerpt;
    const rows = lines.map((text, index) =>
      h(
        "div",
        { class: first + index === line ? "code marked" : "code", "data-new": first + index },
        text,
      ),
    );
    fill(title, `${excerpt.path}:${line}`);
    fill(body, h("div", { class: "lines" }, rows));
    fill(
      foot,
      `Lines ${first} to ${first + lines.length - 1} of ${total}, as the file is on disk now`,
    );
    body.querySelector(".marked")?.scrollIntoView({ block: "center", inline: "start" });
    body.focus();
  } catch (error) {
    fill(body, problem(error));
  }
}

/**
 * The file's name and line stay in sight, however long its folder is.
 * @param {Place} place
 * @param {string} [quote]
 */
export function sourceLink(place, quote) {
  const whole = `${place.repo}/${place.path}`;
  const cut = whole.lastIndexOf("/") + 1;
  const name = h(
    "span",
    { class: "where" },
    h("span", { class: "dim" }, whole.slice(0, cut)),
    h("span", {}, `${whole.slice(cut)}:${place.line}`),
  );
  return h(
    "button",
    {
      class: "place",
      title: `${whole}:${place.line}`,
      "data-row": true,
      onclick: () => showSource(place),
    },
    name,
    quote && h("code", {}, quote),
  );
}
