// What a run changed, file by file.

import { get } from "../lib/api.js";
import { empty, fill, h, loading, problem, refilling, withCode } from "../lib/dom.js";
import { counted } from "../lib/words.js";

/** @import { Run } from "./state.js" */

/** Files past this many lines in all are drawn when they are opened. */
const LINES_AT_ONCE = 3000;

/** @param {string[]} lines From a file's first hunk on. */
function hunks(lines) {
  let [before, after] = [0, 0];
  return lines.map((line) => {
    const [, from, to] = /^@@ -(\d+)\S* \+(\d+)/.exec(line) ?? [];
    if (from) [before, after] = [Number(from), Number(to)];
    if (from || line.startsWith("\\")) return h("div", { class: "code hunk" }, line);
    const style = { "+": "added", "-": "removed" }[line.charAt(0)] ?? "";
    const numbers = {
      "data-old": style === "added" ? "" : before++,
      "data-new": style === "removed" ? "" : after++,
    };
    return h("div", { class: `code ${style}`, ...numbers }, line);
  });
}

/** @param {string} patch One file's, from after `diff --git `. */
function parse(patch) {
  const lines = patch.replace(/\r?\n$/, "").split(/\r?\n/);
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const [head, body] = start < 0 ? [lines, []] : [lines.slice(0, start), lines.slice(start)];
  const [names = "", ...facts] = head;
  const named = facts
    .map((fact) => /^(?:\+\+\+ "?b\/|rename to "?)(.*?)"?\t?$/.exec(fact)?.[1])
    .find(Boolean);
  const path = named ?? names.slice(Math.ceil(names.length / 2)).replace(/^"?b\/|"$/g, "");
  const [added, removed] = ["+", "-"].map(
    (sign) => body.filter((line) => line.startsWith(sign)).length,
  );
  return {
    path,
    body,
    added,
    removed,
    facts: facts.filter((fact) => !/^(index|---|\+\+\+) /.test(fact)),
  };
}

/** @param {{ run: string, applied: boolean, diff: string }} changes */
function files({ run, applied, diff }) {
  const parsed = `\n${diff}`.split("\ndiff --git ").slice(1).map(parse);
  if (!parsed.length)
    return empty("file", "No changes", "What its steps changed adds up to nothing.");
  let drawn = 0;
  const cards = parsed.map(({ path, body, added, removed, facts }) => {
    const lines = h("div", { class: "lines two" });
    const draw = () => lines.firstChild ?? fill(lines, hunks(body));
    const isOpen = drawn + body.length <= LINES_AT_ONCE;
    drawn += isOpen ? body.length : 0;
    const counts = h(
      "span",
      { class: "note" },
      h("ins", {}, `+${added}`),
      h("del", {}, `−${removed}`),
    );
    const summary = h(
      "summary",
      { "data-row": true },
      h("code", {}, path),
      h("span", { class: "dim" }, facts.join(" · ")),
      counts,
    );
    return h(
      "details",
      { class: "file", open: isOpen, ontoggle: draw },
      summary,
      h("div", { class: "source" }, lines),
    );
  });
  const where = applied
    ? "They have been applied to your files."
    : `They are not in your files yet: \`kapell apply ${run}\` brings them in.`;
  return [
    h(
      "p",
      { class: "lead" },
      h("b", {}, `Changes to ${counted(parsed.length, "file")}. `),
      withCode(where),
    ),
    ...cards,
  ];
}

export function changes() {
  const body = h("div", {}, loading("Comparing…"));
  const refill = refilling(body);
  let [asked, isAsking] = ["", false];
  return {
    element: h("div", { class: "sheet" }, body),
    /** @param {Run} run */
    show({ head, steps }) {
      if (!head.changed) {
        const advice =
          head.status === "running"
            ? "Changes show here as steps finish."
            : "This run has changed no files.";
        return refill(advice, () => empty("file", "No changes", advice));
      }
      // Only a step that ends can change the diff.
      const progress = `${head.status} ${[...steps.values()].filter(({ status }) => status === "done").length}`;
      if (isAsking || progress === asked) return;
      [asked, isAsking] = [progress, true];
      get(`runs/${head.run}/diff`)
        .then(
          (diff) => refill(diff, () => files(diff)),
          (error) => refill(String(error), () => problem(error)),
        )
        .finally(() => (isAsking = false));
    },
  };
}
