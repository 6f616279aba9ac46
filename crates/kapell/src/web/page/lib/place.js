// Where the user is. It all lies in the address, so Back and bookmarks work.

/** @typedef {Record<string, string | null | undefined>} Query */

export function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path: path || "map", query: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function href(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/**
 * This place, with some of its query changed.
 * @param {Query} changes
 */
export function nearby(changes) {
  const { path, query } = here();
  return href(path, { ...Object.fromEntries(query), ...changes });
}
