// The service map as a picture.

import { fill, h, set, svg } from "../lib/dom.js";
import { href } from "../lib/place.js";
import { counted, percent } from "../lib/words.js";
import { clipped, drawArrow, drawBox, widthOf } from "./drawing.js";
import { layOut } from "./layout.js";
import { viewport } from "./viewport.js";

/** @import { Candidate, Edge, ServiceMap } from "../lib/types.js" */
/** @import { Box } from "./layout.js" */

/** @typedef {{ services: string[], edges: Edge[] }} Focus The rest is dimmed. */

/** With more services than this, boxes have one line. */
const ROOMY = 14;
/** With more links than this, they are named only when chosen. */
const FEW_LINKS = 8;
/** With more than this, they are pale until chosen. */
const MANY_LINKS = 40;
export const LIKELY = 0.05;
/** @type {Record<string, [number, number]>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Leaves out a first or last word that most names share, as in `ts-order-service`.
 * @param {string[]} names
 */
function shortNames(names) {
  const affixes = [/^[^-_.]+[-_.]/, /[-_.][^-_.]+$/].flatMap((pattern) => {
    const groups = [...Map.groupBy(names, (name) => pattern.exec(name)?.[0])];
    const common = groups.find(([word, group]) => word && group.length > names.length * 0.6);
    return common && names.length > ROOMY ? [{ pattern, word: common[0] }] : [];
  });
  const shorten = (/** @type {string} */ name) =>
    affixes.reduce(
      (rest, { pattern, word }) => rest.replace(pattern, (own) => (own === word ? "" : own)),
      name,
    );
  const uses = Map.groupBy(names, shorten);
  return (/** @type {string} */ name) =>
    uses.get(shorten(name))?.length === 1 ? shorten(name) : name;
}

/**
 * @param {Map<string, Box>} boxes
 * @param {Box} from
 * @param {[number, number]} direction
 */
function nearest(boxes, from, [across, down]) {
  const ahead = [...boxes].flatMap(([name, box]) => {
    const [x, y] = [box.x - from.x, box.y - from.y];
    const [along, aside] = [x * across + y * down, Math.abs(x * down + y * across)];
    return along > 1 ? [{ name, distance: along + 2 * aside }] : [];
  });
  return ahead.sort((a, b) => a.distance - b.distance)[0]?.name;
}

/**
 * @param {Edge[]} edges
 * @param {{ x: number, y: number }} at
 */
function nameTag(edges, { x, y }) {
  const [{ contract = "*", kind = "" } = {}] = edges;
  const name = edges.length > 1 ? counted(edges.length, "contract") : contract;
  const text = name === "*" ? kind : clipped(name, 18);
  const width = widthOf(text, "11px") + 14;
  return svg(
    "g",
    { class: "name", transform: `translate(${x} ${y})` },
    svg("rect", { x: -width / 2, y: -10, width, height: 20, rx: 10 }),
    svg("text", {}, text),
  );
}

/** @param {ServiceMap} map */
export function picture(map) {
  const isRoomy = map.repos.length <= ROOMY;
  const short = shortNames(map.repos.map((repo) => repo.name));
  const services = map.repos.map(({ name, languages, frameworks }) => {
    const label = clipped(short(name));
    const caption = isRoomy
      ? clipped([languages[0], frameworks[0]].filter(Boolean).join(" · "))
      : "";
    const text = Math.max(widthOf(label, "600 14px"), widthOf(caption, "11px"));
    return { id: name, label, caption, width: isRoomy ? Math.max(120, text + 32) : text + 16 };
  });
  const links = [...Map.groupBy(map.edges, (edge) => `${edge.from}\0${edge.to}`).values()].map(
    (edges) => {
      const { from, to, kind } = /** @type {Edge} */ (
        edges.find((edge) => edge.kind !== "event") ?? edges[0]
      );
      return { from, to, kind, edges };
    },
  );
  const spacing = isRoomy
    ? {
        height: 56,
        across: links.length <= FEW_LINKS ? 150 : 72,
        down: links.length <= FEW_LINKS ? 72 : 32,
      }
    : { height: 30, across: 44, down: links.length > MANY_LINKS ? 16 : 36 };
  const layout = layOut(services, links, spacing);

  const arrows = [...layout.arrows].map(([link, arrow]) => {
    const { from, to, kind, edges } = link;
    const element = set(drawArrow(arrow), {
      "data-kind": kind,
      onclick: () => (location.hash = href("map", { from, to })),
    });
    const title = svg("title", {}, `${from} → ${to}: ${counted(edges.length, "contract")}`);
    element.append(svg("path", { class: "reach", d: arrow.line }, title));
    if (links.length <= FEW_LINKS) element.append(nameTag(edges, arrow.middle));
    return { ...link, element };
  });
  const nodes = new Map(
    services.map(({ id, label, caption }, index) => {
      const box = /** @type {Box} */ (layout.boxes.get(id));
      const badge = svg("g", {
        class: "badge",
        transform: `translate(${box.width - 12} ${-box.height / 2 - 2})`,
      });
      const element = set(drawBox(box, label, caption, [badge, svg("title", {}, id)]), {
        role: "link",
        tabindex: index ? -1 : 0,
        "aria-label": id,
        "data-service": id,
        onclick: () => choose(id),
        onkeydown: (/** @type {KeyboardEvent} */ event) => press(event, id, box),
        onpointerenter: () => paint(around(id)),
        onpointerleave: () => paint(chosen),
        onfocus: () => view.reveal(box),
      });
      return [id, { element, badge, box }];
    }),
  );
  // SVG has no z-index: lit arrows move to a layer above the others.
  const [below, above] = [
    svg(
      "g",
      {},
      arrows.map(({ element }) => element),
    ),
    svg("g"),
  ];
  const content = svg(
    "g",
    {},
    below,
    above,
    layout.aloneAt && svg("text", { class: "aside", y: layout.aloneAt - 14 }, "No links found"),
    [...nodes.values()].map(({ element }) => element),
  );
  const frame = svg(
    "svg",
    {
      class: links.length > MANY_LINKS ? "drawing dense" : "drawing",
      role: "group",
      "aria-label": "Service map",
    },
    content,
  );
  frame.addEventListener(
    "click",
    ({ target }) => target === frame && (location.hash = href("map")),
  );
  const view = viewport(frame, content, layout);
  const kinds = [...new Set(links.map((link) => link.kind))].sort();
  const legend = h(
    "div",
    { class: "legend" },
    kinds.map((kind) => h("span", { "data-kind": kind }, h("i"), kind)),
    h(
      "span",
      { class: "dim" },
      kinds.length ? "Arrows point from consumer to provider" : "No links were found",
    ),
  );

  /** @type {Focus | undefined} */
  let chosen;
  /** @type {Map<string, number>} */
  let owners = new Map();

  /** @param {string} service */
  function choose(service) {
    location.hash = href("map", { service });
  }

  /** @type {(event: KeyboardEvent, id: string, box: Box) => void} */
  function press(event, id, box) {
    if (event.key === "Enter" || event.key === " ") return choose(id);
    const direction = DIRECTIONS[event.key];
    const next = direction && nodes.get(nearest(layout.boxes, box, direction) ?? id);
    if (!next || event.altKey) return;
    event.preventDefault();
    for (const { element } of nodes.values()) element.tabIndex = element === next.element ? 0 : -1;
    next.element.focus();
  }

  /** @type {(service: string) => Focus} */
  function around(service) {
    return {
      services: [service],
      edges: map.edges.filter(({ from, to }) => from === service || to === service),
    };
  }

  /** @param {Focus | undefined} focus */
  function paint(focus) {
    const [first] = owners.keys();
    const isOwners = (/** @type {Edge} */ { from, to }) =>
      from === first || to === first || (owners.has(from) && owners.has(to));
    const edges = new Set(focus?.edges ?? map.edges.filter(isOwners));
    const near = new Set([...edges].flatMap(({ from, to }) => [from, to]));
    const isQuiet = Boolean(focus ?? first);
    for (const { element, edges: own } of arrows) {
      const isLit = own.some((edge) => edges.has(edge));
      const layer = isLit ? above : below;
      if (element.parentNode !== layer) layer.append(element);
      element.classList.toggle("lit", isLit);
      element.classList.toggle("faded", isQuiet && !isLit);
    }
    for (const [name, { element }] of nodes) {
      const isChosen = Boolean(focus?.services.includes(name));
      element.classList.toggle("chosen", isChosen);
      element.classList.toggle(
        "faded",
        isQuiet && !isChosen && !near.has(name) && !owners.has(name),
      );
    }
  }

  return {
    element: h("div", { class: "canvas" }, frame, legend, view.buttons),
    around,
    /** @param {Focus | undefined} focus */
    focus(focus) {
      paint((chosen = focus));
      const box = nodes.get(focus?.services[0] ?? "")?.box;
      if (box) view.reveal(box);
    },
    /** @param {Candidate[]} candidates Best first. */
    light(candidates) {
      const likely = candidates.filter(({ probability }, rank) => !rank || probability >= LIKELY);
      owners = new Map(likely.map(({ repo, probability }) => [repo, probability]));
      for (const [name, { element, badge }] of nodes) {
        const share = owners.get(name);
        element.classList.toggle("owner", share !== undefined);
        element.classList.toggle("first", name === likely[0]?.repo);
        const mark = () => [
          svg("rect", { x: -20, y: -9, width: 40, height: 18, rx: 9 }),
          svg("text", {}, percent(share ?? 0)),
        ];
        fill(badge, share !== undefined && mark());
      }
      paint(chosen);
    },
  };
}
