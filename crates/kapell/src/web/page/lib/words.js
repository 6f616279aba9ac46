// How times, tokens and money are put into words.

/** @import { Usage } from "./types.js" */

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, milliseconds) / 1000;
  const whole = Math.floor(seconds);
  const two = (/** @type {number} */ part) => String(Math.floor(part) % 60).padStart(2, "0");
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (whole < 10) return `${seconds.toFixed(1)}s`;
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${two(whole)}s`;
  if (whole < 86_400) return `${Math.floor(whole / 3600)}h ${two(whole / 60)}m`;
  return `${Math.floor(whole / 86_400)}d`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** @param {string} time */
export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {number} number */
export function count(number) {
  if (number < 1000) return String(number);
  return number < 1e6 ? `${(number / 1e3).toFixed(1)}k` : `${(number / 1e6).toFixed(2)}M`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {Usage} usage */
export function tokens(usage) {
  return usage.input + usage.output + usage.cache_read + usage.cache_write;
}

/**
 * An unknown cost is not a free one.
 * @param {Usage} usage
 */
export function cost({ cost_usd: dollars, unpriced_tokens: unpriced = 0 }) {
  if (dollars === null) return "cost unknown";
  if (unpriced > 0) return `$${dollars.toFixed(2)} + unknown`;
  return dollars > 0 && dollars < 0.01 ? "<$0.01" : `$${dollars.toFixed(2)}`;
}

/** @param {Usage | null} usage */
export function spent(usage) {
  return usage && tokens(usage) ? `${count(tokens(usage))} tokens · ${cost(usage)}` : "";
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return `${Math.round(share * 100)}%`;
}
