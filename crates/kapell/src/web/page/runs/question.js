// What a run asks. It is shown exactly and whole, since the answer binds the hash of just that.

import { get, post } from "../lib/api.js";
import { action, fill, h, loading, problem } from "../lib/dom.js";

/** @import { Question } from "../lib/types.js" */

/** @type {Record<string, string>} */
const TOPICS = {
  approval: "needs your approval",
  agent: "asks before it starts an agent",
  host: "wants to run outside the sandbox",
  host_again: "was cut short outside the sandbox. Run it again?",
};

/** A click that was meant for the question before must not approve this one. */
const READING_TIME = 600;

/** @type {Map<string, string>} A comment outlasts an edit to the files. */
const drafts = new Map();

/**
 * @param {string} run
 * @param {Question} question
 * @param {() => void} onAnswered
 */
export function questionCard(run, { step, topic, text, files, sha256 }, onAnswered) {
  const key = `${run}\0${step}`;
  const [outlet, texts] = [h("div"), h("div")];
  /** @type {HTMLTextAreaElement} */
  const comment = h("textarea", {
    rows: 1,
    placeholder: "A comment, which the workflow can read",
    "aria-label": "Comment",
    oninput: () => drafts.set(key, comment.value),
  });
  comment.value = drafts.get(key) ?? "";
  /** @param {string} verdict */
  const answer = (verdict) => async () => {
    await post(`runs/${run}/answer`, { step, sha256, verdict, comment: comment.value });
    drafts.delete(key);
    onAnswered();
  };
  const approve = action("Approve", "primary", outlet, answer("approved"));
  const allow = () => setTimeout(() => (approve.disabled = false), READING_TIME);
  approve.disabled = true;
  if (!files.length) allow();
  else {
    fill(texts, loading("Reading the files…"));
    get(`runs/${run}/files`, { step, sha256 }).then(
      (/** @type {{ path: string, text: string | null }[]} */ read) => {
        const cards = read.map((file, index) =>
          h(
            "details",
            { class: "file", open: true },
            h("summary", {}, h("code", {}, file.path)),
            file.text === null
              ? h("p", { class: "dim" }, "It is not UTF-8 text.")
              : h("pre", {}, file.text),
            h(
              "p",
              { class: "dim" },
              "To change it first, edit this copy: ",
              h("code", {}, files[index]?.copy),
            ),
          ),
        );
        fill(texts, cards);
        allow();
      },
      (error) => fill(texts, problem(error)),
    );
  }
  return h(
    "details",
    {
      class: "question",
      open: true,
      "data-status": "waiting",
      "aria-label": `Question from ${step}`,
    },
    h(
      "summary",
      {},
      h("span", {}, h("code", {}, step), ` ${TOPICS[topic] ?? "asks"}`),
      h("code", { class: "note", title: sha256 }, `sha256 ${sha256.slice(0, 12)}`),
    ),
    h("div", { class: "asked", tabindex: 0 }, h("pre", {}, text), texts),
    h(
      "div",
      { class: "buttons" },
      comment,
      action("Reject", "danger", outlet, answer("rejected")),
      topic === "host_again" && action("It is already done", "", outlet, answer("already_done")),
      approve,
    ),
    outlet,
  );
}
