// Building elements. A string only ever becomes a text node, so what others wrote stays text.

import { SYMBOLS } from "./symbols.js";

/**
 * @typedef {Node | string | number | null | undefined | false} Leaf
 * @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes
 */

/** Characters that would hide or reorder the text around them. */
const UNSEEN = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** @param {string} text */
function visible(text) {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(2)) {
    if (child instanceof Node) content.append(child);
    else if (child || child === 0) content.append(visible(String(child)));
  }
  element.replaceChildren(content);
  return element;
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes `on…` adds a listener, and `--…` sets a CSS variable.
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value === false || value === null || value === undefined)
      element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(set(document.createElement(tag), attributes), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(set(element, attributes), ...children);
}

/** @param {string} name */
export function icon(name) {
  const path = svg("path", { d: SYMBOLS[name] ?? SYMBOLS.pending });
  return svg(
    "svg",
    { class: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    path,
  );
}

/**
 * A status, in a shape and a word as well as a colour.
 * @param {string} status
 */
export function pill(status, label = status) {
  return h("span", { class: "pill", "data-status": status }, icon(status), label);
}

/**
 * @param {string} symbol
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(symbol, title, ...advice) {
  return h("div", { class: "empty" }, icon(symbol), h("h2", {}, title), h("p", {}, ...advice));
}

/**
 * Text in which `this` is code, as in the server's messages.
 * @param {string} text
 */
export function withCode(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {unknown} error */
export function problem(error) {
  const { message, hint } = /** @type {{ message: string, hint?: string }} */ (error);
  const text = h(
    "div",
    {},
    h("p", {}, withCode(message)),
    hint && h("p", { class: "dim" }, withCode(hint)),
  );
  return h(
    "div",
    { class: "callout", "data-status": "failed", role: "alert" },
    icon("failed"),
    text,
  );
}

/** @param {string} label */
export function loading(label) {
  return h("div", { class: "empty loading", role: "status" }, icon("running"), h("p", {}, label));
}

/**
 * A button that is off while its work goes on. An error goes into `outlet`.
 * @param {string} label
 * @param {string} style
 * @param {Element} outlet
 * @param {() => Promise<unknown>} work
 */
export function action(label, style, outlet, work) {
  const button = h("button", { class: `button ${style}`, onclick: run }, label);
  async function run() {
    button.disabled = true;
    fill(outlet);
    await work().catch((error) => fill(outlet, problem(error)));
    button.disabled = false;
  }
  return button;
}

/**
 * @param {Child} title
 * @param {Child[]} content
 */
export function modal(title, ...content) {
  const close = () => dialog.close();
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    {
      "aria-labelledby": "dialog-title",
      onclose: () => dialog.remove(),
      onclick: (/** @type {Event} */ event) => event.target === dialog && close(),
    },
    h(
      "header",
      {},
      h("h2", { id: "dialog-title" }, title),
      h("button", { class: "tool", "aria-label": "Close", onclick: close }, icon("close")),
    ),
    ...content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Gives a function that fills `element` only when `key` has changed, so that a live page does not
 * disturb typing or a click. Focus stays on the link with the same address.
 * @param {Element} element
 * @returns {(key: unknown, content: () => Child) => void}
 */
export function refilling(element) {
  let last = "";
  return (key, content) => {
    const next = JSON.stringify([key]);
    if (next === last) return;
    last = next;
    const focused = element.contains(document.activeElement) && document.activeElement;
    const href = focused && focused.getAttribute("href");
    fill(element, content());
    const same = href && element.querySelector(`a[href="${CSS.escape(href)}"]`);
    if (same instanceof HTMLElement) same.focus({ preventScroll: true });
  };
}
