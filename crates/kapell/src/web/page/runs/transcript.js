// One step: how it stands, and all that was said and done in it.

import { get, watch } from "../lib/api.js";
import { fill, h, icon, pill, problem, refilling, withCode } from "../lib/dom.js";
import { nearby } from "../lib/place.js";
import { duration, spent } from "../lib/words.js";
import { block } from "../text/block.js";

/** @import { AgentEvent, LogLine } from "../lib/types.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Step } from "./state.js" */

/** @typedef {{ kind: string, does: string, keys: Record<string, string> }} Written */

const MOST_WAITS = 12;
/** What every step gives, and the head of the pane already shows. */
const SHOWN_ELSEWHERE = [
  "ok",
  "status",
  "error",
  "stdout",
  "stderr",
  "diff",
  "text",
  "tool_calls",
  "code",
];

/** @type {(title: string, time: string, ...content: Child[]) => HTMLElement} */
function turn(title, time, ...content) {
  const clock = h("time", { datetime: time }, new Date(time).toLocaleTimeString());
  return h("section", { class: "turn" }, h("h3", {}, title, clock), ...content);
}

/** @type {(text: string | undefined) => HTMLElement} */
const remark = (text) => h("p", { class: "remark" }, withCode(text ?? ""));

/**
 * @param {LogLine} line
 * @param {boolean} hasSpoken The agent's text, or the command's output, is in the transcript already.
 */
function outcome({ gave, time }, hasSpoken) {
  if (gave === null || gave === undefined) return [];
  if (typeof gave !== "object" || Array.isArray(gave)) return [turn("Gave", time, block(gave))];
  const fields = new Map(Object.entries(gave));
  const texts = {
    stdout: hasSpoken ? "" : "Output",
    stderr: hasSpoken ? "" : "Error output",
    text: hasSpoken ? "" : "Text",
    diff: "Changes",
  };
  const rest = [...fields].filter(
    ([name, value]) => !SHOWN_ELSEWHERE.includes(name) && value !== null && value?.length !== 0,
  );
  return [
    ...Object.entries(texts).map(
      ([name, title]) => title && fields.get(name) && turn(title, time, block(fields.get(name))),
    ),
    rest.length > 0 && turn("Gave", time, block(Object.fromEntries(rest))),
  ].filter((entry) => entry instanceof Node);
}

/**
 * A prompt or a question is left out, since the transcript has it as it was sent.
 * @param {Written} written
 */
function asWritten({ kind, does, keys }) {
  const own = ["agent", "approve"].includes(kind) || !does ? {} : { [kind]: does };
  const rows = Object.entries({ ...own, ...keys }).flatMap(([key, value]) => [
    h("dt", {}, key),
    h("dd", {}, block(value, "bare", 6)),
  ]);
  return rows.length > 0 && h("dl", { class: "written" }, rows);
}

/** Turns the entries of the journal into elements. A tool's result goes into its call. */
function narrator() {
  /** @type {Map<string | undefined, HTMLElement>} */
  const calls = new Map();
  let [starts, hasSpoken] = [0, false];

  /** @type {(event: AgentEvent, time: string) => Node | undefined} */
  function agent({ event, text, model, id, name, input, failed }, time) {
    if (event === "started") return remark(`Uses ${model}`);
    if (event === "notice") return remark(text);
    if (event === "text") {
      hasSpoken = true;
      return turn("Agent", time, block(text, "speech"));
    }
    if (event === "tool_call") {
      const gist = Object.values(input ?? {}).find((value) => typeof value === "string");
      const summary = h("summary", {}, h("b", {}, name), h("code", {}, gist?.slice(0, 200)));
      calls.set(id, h("details", { class: "call" }, summary, block(input)));
      return calls.get(id);
    }
    if (event !== "tool_result") return undefined;
    const call = calls.get(id);
    if (!call) return turn("Tool result", time, block(text));
    if (failed) call.firstElementChild?.append(pill("failed"));
    call.append(block(text));
    return undefined;
  }

  /** @type {(line: LogLine) => Node | Node[] | undefined} */
  return (line) => {
    const { event, time, text, detail } = line;
    if (detail) return agent(detail, time);
    if (event === "started")
      return starts++ ? h("p", { class: "again" }, "Started again") : undefined;
    if (event === "prompted") return turn("Prompt", time, block(text, "prompt", 6));
    if (event === "printed") {
      hasSpoken = true;
      return turn("Output", time, block(text));
    }
    if (event === "asked") return turn("Asked", time, block(text, "speech"));
    if (event === "answered") {
      return turn(
        `${line.verdict?.replace("_", " ")} by ${line.by}`,
        time,
        line.comment && block(line.comment, "speech"),
      );
    }
    if (event === "recorded") return outcome(line, hasSpoken);
    if (event === "acting") return remark("Runs on the host, outside the sandbox");
    return (text ?? line.reason) ? remark(text ?? line.reason) : undefined;
  };
}

/**
 * @param {string} run
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function transcript(run, name, signal) {
  const [facts, entries, outlet] = [
    h("div", { class: "facts" }),
    h("div", { class: "turns" }),
    h("div"),
  ];
  const [time, definition] = [h("span"), h("div")];
  const scroller = h("div", { class: "scroller", tabindex: 0 }, facts, definition, entries, outlet);
  const close = h(
    "a",
    { class: "tool", href: nearby({ step: null }), "aria-label": "Close", "data-key": "Escape" },
    icon("close"),
  );
  const element = h(
    "aside",
    { class: "transcript", "aria-label": "Transcript" },
    h("header", { class: "subject" }, h("h2", {}, h("code", {}, name)), close),
    scroller,
  );
  const refill = refilling(facts);
  const narrate = narrator();
  let from = 0;
  let status = "";

  async function look() {
    /** @type {{ written: Written | null, lines: LogLine[], next: number, more: boolean }} */
    const page = await get(`runs/${run}/log`, { step: name, from });
    const isAtEnd = scroller.scrollTop + scroller.clientHeight > scroller.scrollHeight - 40;
    if (page.written) fill(definition, asWritten(page.written));
    entries.append(...page.lines.flatMap((line) => narrate(line) ?? []));
    entries.dataset.empty =
      status === "running" ? "Nothing has been recorded yet." : "This step has no transcript.";
    if (status === "running" && isAtEnd) scroller.scrollTop = scroller.scrollHeight;
    fill(outlet);
    from = page.next;
    if (page.more) return 0;
    return status === "running" ? 400 : 3000;
  }

  const hurry = watch(signal, look, (error) => fill(outlet, problem(error)));
  return {
    element,
    name,
    /** @param {Step} step */
    show({ status: now, kind, usage, error, waits_for: waits, from: began, to }) {
      if (status !== now) hurry();
      status = now;
      close.href = nearby({ step: null });
      time.textContent = to ? duration(to - began) : "";
      const links = () =>
        waits
          .slice(0, MOST_WAITS)
          .map((step) => h("a", { class: "tag", href: nearby({ step }) }, step));
      refill([status, usage, error, close.href], () => [
        h(
          "div",
          { class: "meta" },
          pill(status),
          h("span", {}, kind),
          time,
          h("span", {}, spent(usage)),
        ),
        waits.length > 0 &&
          h(
            "p",
            { class: "waits dim" },
            "Waits for",
            links(),
            waits.length > MOST_WAITS && `and ${waits.length - MOST_WAITS} more`,
          ),
        error &&
          h(
            "div",
            { class: "callout", "data-status": "failed" },
            icon("failed"),
            block(error, "speech"),
          ),
      ]);
    },
  };
}
