// Talking to the server. Addresses are relative, so each carries the token in the page's own.

/** @type {(problem?: string) => void} */
let tell = () => {};

/** The server did not answer at all. The page's frame says so, and views keep what they show. */
export class Unreachable extends Error {}

/** @param {typeof tell} listener */
export function onReach(listener) {
  tell = listener;
}

/** @param {string} message */
function unreachable(message) {
  tell(message);
  return new Unreachable(message);
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw unreachable("kapell serve does not answer. Runs go on without it.");
  });
  if (response.status === 401) {
    throw unreachable("kapell serve has been restarted. Open the new address that it printed.");
  }
  tell();
  if (response.ok) return response.json();
  const isOurs = response.headers.get("content-type") === "application/json";
  const { error, hint } = isOurs
    ? await response.json()
    : { error: await response.text(), hint: null };
  throw Object.assign(new Error(error), { hint });
}

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} query
 */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return request(
    `${path}?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`,
  );
}

/**
 * @param {string} path
 * @param {object} body
 */
export function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/**
 * Calls `look` over and over, one call at a time, while the view is open and its tab is in sight.
 * @param {AbortSignal} signal
 * @param {() => Promise<number>} look Gives the milliseconds until the next look.
 * @param {(error: unknown) => void} fail
 * @returns {() => void} Asks for a look at once.
 */
export function watch(signal, look, fail) {
  let wake = () => {};
  let isWanted = false;
  function hurry() {
    isWanted = true;
    wake();
  }
  async function loop() {
    for (let isFirst = true; !signal.aborted; isFirst = false) {
      isWanted = false;
      let pause = 2000;
      try {
        if (isFirst || !document.hidden) pause = await look();
      } catch (error) {
        if (isFirst || !(error instanceof Unreachable)) fail(error);
      }
      if (isWanted) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(wake, pause);
      });
    }
  }
  document.addEventListener("visibilitychange", hurry, { signal });
  queueMicrotask(loop);
  return hurry;
}
