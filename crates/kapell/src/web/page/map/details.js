// What the side of the map says about the workspace, a service, a link or a contract.

import { h, icon, withCode } from "../lib/dom.js";
import { href } from "../lib/place.js";
import { counted } from "../lib/words.js";
import { sourceLink } from "../text/source.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Edge, Evidence, ServiceMap, Unmatched } from "../lib/types.js" */
/** @import { Focus } from "./picture.js" */

/** @typedef {{ content: Child, focus?: Focus }} Details */

const SIDES = { provider: "Provided at", consumer: "Used at", config: "Addressed by" };

/** @type {(title: string, rows: Node[], isOpen?: boolean) => Node | false} */
export function section(title, rows, isOpen = true) {
  const summary = h("summary", {}, title, h("span", { class: "dim" }, rows.length));
  return rows.length > 0 && h("details", { class: "section", open: isOpen }, summary, rows);
}

/** @type {(query: Record<string, string>, label: Child, note?: string) => HTMLElement} */
function row(query, label, note) {
  return h(
    "a",
    { class: "entry", href: href("map", query), "data-row": true },
    label,
    note && h("span", { class: "note" }, note),
  );
}

/** @type {(kind: string, name: string) => Node[]} */
function contractName(kind, name) {
  const text =
    name === "*"
      ? h("span", { class: "dim" }, "the service, with no contract known")
      : h("code", {}, name);
  return [h("span", { class: "kind", "data-kind": kind }, kind), text];
}

/** @type {(title: Child, caption: Child) => Node} */
function heading(title, caption) {
  return h(
    "header",
    { class: "subject" },
    h("div", {}, h("h2", {}, title), h("p", { class: "dim" }, caption)),
    h(
      "a",
      { class: "tool", href: href("map"), "aria-label": "Close", "data-key": "Escape" },
      icon("close"),
    ),
  );
}

/** @type {(service: string) => Node} */
const serviceLink = (service) => h("a", { href: href("map", { service }) }, service);

/** @param {Unmatched} use */
function unmatchedRow(use) {
  const name = h("div", { class: "entry" }, contractName(use.kind, use.contract));
  return h(
    "div",
    { class: "finding" },
    name,
    h("p", { class: "dim" }, withCode(use.reason)),
    sourceLink(use),
  );
}

/** @param {ServiceMap} map */
export function overview(map) {
  const links = new Set(map.edges.map(({ from, to }) => `${from}\0${to}`));
  /** @type {[number, string][]} */
  const figures = [
    [map.repos.length, "service"],
    [links.size, "link"],
    [
      map.repos.reduce((sum, repo) => sum + new Set(repo.provides.map((own) => own.name)).size, 0),
      "contract",
    ],
  ];
  const tiles = figures.map(([number, noun]) =>
    h("div", {}, h("b", {}, number), `${noun}${number === 1 ? "" : "s"}`),
  );
  const shared = map.shared.map(({ kind, name, evidence }) =>
    row(
      { kind, contract: name },
      contractName(kind, name),
      counted(new Set(evidence.map((at) => at.repo)).size, "service"),
    ),
  );
  const unread = map.unparsed.map((file) =>
    h(
      "div",
      { class: "finding" },
      sourceLink({ ...file, line: 1 }),
      h("p", { class: "dim" }, file.reason),
    ),
  );
  return [
    h("div", { class: "tiles" }, tiles),
    section(
      "Services",
      map.repos.map(({ name, languages }) =>
        row({ service: name }, h("span", {}, name), languages[0]),
      ),
    ),
    section("Shared", shared, shared.length < 10),
    section("Uses with no provider", map.unmatched.map(unmatchedRow), map.unmatched.length < 5),
    section("Not read in full", unread, false),
  ];
}

/** @type {(map: ServiceMap, name: string) => Details | undefined} */
function service(map, name) {
  const repo = map.repos.find((own) => own.name === name);
  if (!repo) return undefined;
  const [incoming, outgoing] = [
    map.edges.filter(({ to }) => to === name),
    map.edges.filter(({ from }) => from === name),
  ];
  /** @type {(edges: Edge[], other: "from" | "to") => Node[]} */
  const neighbours = (edges, other) =>
    [...Map.groupBy(edges, (edge) => edge[other])].map(([own, group]) =>
      row(
        { from: name, to: name, [other]: own },
        h("span", {}, own),
        counted(group.length, "contract"),
      ),
    );
  const contracts = new Map(repo.provides.map((own) => [`${own.kind}\0${own.name}`, own]));
  const provided = [...contracts.values()].map(({ kind, name: contract }) => {
    const users = incoming.filter(
      (edge) => edge.kind === kind && edge.contract === contract,
    ).length;
    return row(
      { service: name, kind, contract },
      contractName(kind, contract),
      users ? counted(users, "user") : "",
    );
  });
  const shared = map.shared.filter(({ evidence }) => evidence.some((at) => at.repo === name));
  return {
    focus: { services: [name], edges: [...incoming, ...outgoing] },
    content: [
      heading(name, [...repo.languages, ...repo.frameworks].join(" · ")),
      section("Used by", neighbours(incoming, "from")),
      section("Uses", neighbours(outgoing, "to")),
      section("Provides", provided),
      section(
        "Shares",
        shared.map((own) =>
          row({ kind: own.kind, contract: own.name }, contractName(own.kind, own.name)),
        ),
      ),
      section(
        "Uses with no provider",
        map.unmatched.filter((use) => use.repo === name).map(unmatchedRow),
      ),
      !(outgoing.length + incoming.length + provided.length) &&
        h("p", { class: "dim" }, "No contracts were found here."),
    ],
  };
}

/** @type {(map: ServiceMap, from: string, to: string) => Details | undefined} */
function link(map, from, to) {
  const edges = map.edges.filter((edge) => edge.from === from && edge.to === to);
  const rows = edges.map(({ kind, contract, evidence }) =>
    h(
      "div",
      { class: "finding" },
      row({ service: to, kind, contract }, contractName(kind, contract)),
      evidence.map((at) => sourceLink(at)),
    ),
  );
  const content = [
    heading([serviceLink(from), " → ", serviceLink(to)], "The consumer, and its provider"),
    section("Contracts", rows),
  ];
  return edges.length ? { focus: { services: [from, to], edges }, content } : undefined;
}

/** @type {(map: ServiceMap, provider: string | null, kind: string, name: string) => Details | undefined} */
function contract(map, provider, kind, name) {
  const isIt = (/** @type {{ kind: string, name: string }} */ own) =>
    own.kind === kind && own.name === name;
  const edges = map.edges.filter(
    (edge) => edge.to === provider && isIt({ kind: edge.kind, name: edge.contract }),
  );
  const declared = map.repos.find((repo) => repo.name === provider)?.provides.filter(isIt) ?? [];
  /** @type {Evidence[]} */
  const all = [
    ...declared.map(({ path, line }) => ({
      side: /** @type {const} */ ("provider"),
      repo: provider ?? "",
      path,
      line,
    })),
    ...[...edges, ...map.shared.filter(isIt)].flatMap((own) => own.evidence),
  ];
  const evidence = [
    ...new Map(all.map((at) => [[at.side, at.repo, at.path, at.line].join("\0"), at])).values(),
  ];
  if (!evidence.length) return undefined;
  const places = Object.entries(SIDES).map(([side, title]) =>
    section(
      title,
      evidence.filter((at) => at.side === side).map((at) => sourceLink(at)),
    ),
  );
  return {
    focus: {
      services: provider && edges.length ? [provider] : evidence.map((at) => at.repo),
      edges,
    },
    content: [
      heading(
        contractName(kind, name),
        provider ? ["Provided by ", serviceLink(provider)] : "Shared between services",
      ),
      ...places,
      evidence.every((at) => at.side !== "consumer") &&
        h("p", { class: "dim" }, "No user was found in this workspace."),
    ],
  };
}

/**
 * @param {ServiceMap} map
 * @param {URLSearchParams} query
 * @returns {Details | undefined} Nothing, if the query chooses nothing.
 */
export function details(map, query) {
  if (!query.size) return undefined;
  const [name, from, to, kind, wanted] = ["service", "from", "to", "kind", "contract"].map((key) =>
    query.get(key),
  );
  let found;
  if (kind && wanted) found = contract(map, name ?? null, kind, wanted);
  else if (from && to) found = link(map, from, to);
  else found = service(map, name ?? "");
  return found ?? { content: heading("Not on the map", "It may have been renamed or removed.") };
}
