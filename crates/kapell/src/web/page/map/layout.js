// Lays a directed graph out in columns, so that arrows point to the right wherever they can.
//
// Links that skip columns pass between the boxes, and those from one box share a track.

/**
 * @typedef {{ id: string, width: number }} Size
 * @typedef {{ from: string, to: string }} Link
 * @typedef {{ x: number, y: number, width: number, height: number }} Box
 * @typedef {Box & { column: number, before: Set<Slot>, after: Set<Slot> }} Slot A box, or a track.
 * @typedef {{ height: number, across: number, down: number }} Spacing
 * @typedef {{ line: string, head: string, middle: { x: number, y: number } }} Arrow Two SVG paths, and a place for a label.
 */

const SWEEPS = 24;
const TRACK_GAP = 7;
/** A pull towards the middle, without which a long graph drifts off along a diagonal. */
const GRAVITY = 0.15;

/** @type {(width: number, height: number, column?: number) => Slot} */
function slot(width, height, column = 0) {
  return { x: 0, y: 0, width, height, column, before: new Set(), after: new Set() };
}

/**
 * Gives each box its column. A link that would close a cycle ends up pointing left.
 * @param {Slot[]} boxes
 * @param {[Slot, Slot][]} pairs
 */
function rank(boxes, pairs) {
  const outgoing = Map.groupBy(pairs, ([from]) => from);
  const incoming = Map.groupBy(pairs, ([, to]) => to);
  const pull = (/** @type {Slot} */ box) =>
    (outgoing.get(box)?.length ?? 0) - (incoming.get(box)?.length ?? 0);
  const seen = new Set();
  /** @type {Slot[]} */
  const order = [];
  const visit = (/** @type {Slot} */ box) => {
    if (seen.has(box)) return;
    seen.add(box);
    outgoing.get(box)?.forEach(([, to]) => visit(to));
    order.push(box);
  };
  boxes.toSorted((a, b) => pull(b) - pull(a)).forEach(visit);
  order.reverse();
  const position = new Map(order.map((box, index) => [box, index]));
  const later = (/** @type {Slot} */ box) =>
    [...(outgoing.get(box) ?? []), ...(incoming.get(box) ?? [])]
      .flat()
      .filter((other) => Number(position.get(other)) > Number(position.get(box)));
  for (const box of order) {
    for (const next of later(box)) next.column = Math.max(next.column, box.column + 1);
  }
  // A box with more links out than in is better off beside what it points to.
  for (const box of order.toReversed()) {
    const columns = later(box).map((next) => next.column);
    if (pull(box) > 0 && columns.length) box.column = Math.min(...columns) - 1;
  }
}

/**
 * @param {Slot} own
 * @param {Iterable<Slot>} others
 */
function level(own, others) {
  const heights = [...others].map((other) => other.y);
  return heights.length ? heights.reduce((sum, y) => sum + y) / heights.length : own.y;
}

/**
 * Moves each slot as near to its wish as their order and sizes allow: neighbours that would
 * overlap are pooled, and share their wishes.
 * @param {{ own: Slot, wish: number }[]} column
 * @param {number} gap
 */
function settle(column, gap) {
  /** @type {{ members: { own: Slot, offset: number }[], total: number }[]} */
  const pools = [];
  const mean = (/** @type {(typeof pools)[0]} */ pool) => pool.total / pool.members.length;
  let offset = 0;
  column.forEach(({ own, wish }, index) => {
    const above = column[index - 1]?.own;
    if (above)
      offset += (above.height + own.height) / 2 + (above.height && own.height ? gap : TRACK_GAP);
    let pool = { members: [{ own, offset }], total: wish - offset };
    for (let last = pools.at(-1); last && mean(last) > mean(pool); last = pools.at(-1)) {
      pool = { members: [...last.members, ...pool.members], total: last.total + pool.total };
      pools.pop();
    }
    pools.push(pool);
  });
  for (const pool of pools)
    for (const member of pool.members) member.own.y = mean(pool) + member.offset;
}

/**
 * Sorts each column by where its neighbours are, back and forth, and then evens the heights out.
 * @param {Slot[][]} columns
 * @param {number} gap
 */
function arrange(columns, gap) {
  const gravity = columns.length > 4 ? GRAVITY : 0;
  for (let sweep = 0; sweep < 2 * SWEEPS; sweep++) {
    const isSorting = sweep < SWEEPS;
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      const wishes = column.map((own) => {
        const side = sweep % 2 ? own.after : own.before;
        const isOneSided = sweep < SWEEPS / 2 && side.size;
        const wish = level(own, isOneSided ? side : [...own.before, ...own.after]);
        return { own, wish: wish * (own.height ? 1 - gravity : 1) };
      });
      wishes.sort((a, b) => (isSorting ? a.wish - b.wish : a.own.y - b.own.y));
      settle(wishes, gap);
    }
  }
}

/**
 * @param {Slot[]} stops From left to right.
 * @param {boolean} isBackward
 * @returns {Arrow}
 */
function arrow(stops, isBackward) {
  const first = stops[0] ?? slot(0, 0);
  const last = stops.at(-1) ?? first;
  // A little lower, so that it does not hide a link the other way.
  const drop = isBackward ? 8 : 0;
  const start = first.x + first.width;
  let line = `M${start + (isBackward ? 5 : 0)} ${first.y + drop}`;
  let previous = first;
  for (const next of stops.slice(1)) {
    const from = previous.x + previous.width;
    const to = next.x - (next === last ? 8 : 0);
    const bend = (from + to) / 2;
    line += `H${from}C${bend} ${previous.y + drop} ${bend} ${next.y + drop} ${to} ${next.y + drop}`;
    previous = next;
  }
  line += `H${last.x - (isBackward ? 0 : 5)}`;
  const head = isBackward
    ? `M${start + 1} ${first.y + drop}l7-3.5v7Z`
    : `M${last.x - 1} ${last.y}l-7-3.5v7Z`;
  const second = stops[1] ?? last;
  return {
    line,
    head,
    middle: { x: (start + second.x - 8) / 2, y: (first.y + second.y) / 2 + drop },
  };
}

/**
 * Boxes without links go in rows underneath. A box's `y` is its middle.
 * @template {Link} L
 * @param {Size[]} sizes
 * @param {L[]} links
 * @param {Spacing} spacing
 */
export function layOut(sizes, links, { height, across, down }) {
  const boxes = new Map(sizes.map(({ id, width }) => [id, slot(width, height)]));
  const joined = links.flatMap((link) => {
    const [from, to] = [boxes.get(link.from), boxes.get(link.to)];
    return from && to && from !== to ? [{ link, from, to }] : [];
  });
  const linked = new Set(joined.flatMap(({ from, to }) => [from, to]));
  rank(
    [...linked],
    joined.map(({ from, to }) => [from, to]),
  );

  const tracks = new Map([...linked].map((box) => [box, /** @type {Slot[]} */ ([])]));
  const routes = joined.map(({ link, from, to }) => {
    const isBackward = from.column > to.column;
    const [left, right] = isBackward ? [to, from] : [from, to];
    const track = tracks.get(left) ?? [];
    const skipped = right.column - left.column - 1;
    while (track.length < skipped) track.push(slot(0, 0, left.column + track.length + 1));
    const stops = [left, ...track.slice(0, skipped), right];
    stops.reduce((previous, next) => {
      previous.after.add(next);
      next.before.add(previous);
      return next;
    });
    return { link, stops, isBackward };
  });
  const slots = [...linked, ...[...tracks.values()].flat()];
  const columns = [...Map.groupBy(slots, (own) => own.column)].sort(([a], [b]) => a - b);
  arrange(
    columns.map(([, column]) => column),
    down,
  );

  const top = slots.reduce((least, own) => Math.min(least, own.y - own.height / 2), Infinity);
  let right = 0;
  for (const [, column] of columns) {
    const width = Math.max(...column.map((own) => own.width));
    for (const own of column) Object.assign(own, { x: right, width, y: own.y - top });
    right += width + across;
  }
  let width = Math.max(0, right - across);
  let bottom = slots.reduce((most, own) => Math.max(most, own.y + own.height / 2), 0);

  const alone = [...boxes.values()].filter((box) => !linked.has(box));
  const aloneAt = bottom + (linked.size ? height + down : 0);
  const room = Math.max(width, Math.sqrt(alone.length) * 170);
  let [x, y] = [0, aloneAt];
  for (const box of alone) {
    if (x && x + box.width > room) [x, y] = [0, y + height + down];
    Object.assign(box, { x, y: y + height / 2 });
    x += box.width + down;
    [width, bottom] = [Math.max(width, box.x + box.width), y + height];
  }
  return {
    boxes: /** @type {Map<string, Box>} */ (boxes),
    arrows: new Map(routes.map(({ link, stops, isBackward }) => [link, arrow(stops, isBackward)])),
    aloneAt: alone.length && linked.size ? aloneAt : undefined,
    width,
    height: bottom,
  };
}
