// Icons, as strokes on a grid of 16.

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";
const SLASH = `${RING}M3.7 12.3l8.6-8.6`;

/** @type {Record<string, string>} */
export const SYMBOLS = {
  pending: RING,
  queued: `${RING}M8 4.8V8l2 1.3`,
  running: "M14.25 8A6.25 6.25 0 1 1 8 1.75",
  waiting: `${RING}M6.4 5.8v4.4M9.6 5.8v4.4`,
  interrupted: `${RING}M8 4.8v3.7M8 11v.1`,
  done: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  failed: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  stopped: `${RING}M6.2 6.2h3.6v3.6H6.2Z`,
  skipped: `${RING}M5.3 8h5.4`,
  cancelled: SLASH,
  blocked: SLASH,
  close: "M4 4l8 8M12 4l-8 8",
  back: "M9.5 3.5 5 8l4.5 4.5",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.4 10.4l3.1 3.1",
  theme: "M13.5 9.4A5.8 5.8 0 0 1 6.6 2.5a5.8 5.8 0 1 0 6.9 6.9Z",
  keys: "M1.5 4h13v8h-13ZM4 6.7h.1M6.7 6.7h.1M9.3 6.7h.1M12 6.7h.1M5 9.6h6",
  map: "M1.5 6h4v4h-4ZM10.5 1.5h4v4h-4ZM10.5 10.5h4v4h-4ZM5.5 8c3 0 2-4.5 5-4.5M5.5 8c3 0 2 4.5 5 4.5",
  runs: `${RING}M6.6 5.4v5.2L10.8 8Z`,
  file: "M3.5 1.75h6l3 3v9.5h-9ZM6 8h4M6 10.8h4",
  inbox: "M1.75 9l2-6h8.5l2 6v4H1.75ZM1.75 9h3.5l.75 1.75h4l.75-1.75h3.5",
};
