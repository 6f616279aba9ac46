// The shapes that the server sends.

/**
 * @typedef {{ element: HTMLElement, show?: (query: URLSearchParams) => void }} View
 * @typedef {{ root: string, webhooks: Record<string, string> }} Workspace
 * @typedef {{ repo?: string, path: string, line: number }} Place
 * @typedef {{ path: string, first: number, lines: string[], total: number }} Excerpt
 * @typedef {"close" | { open: [string, string] } | { text: string } | { code: string }} Piece
 */

/**
 * @typedef {{ side: "consumer" | "provider" | "config", repo: string, path: string, line: number }} Evidence
 * @typedef {{ kind: string, name: string, path: string, line: number }} Contract
 * @typedef {{ name: string, languages: string[], frameworks: string[], provides: Contract[] }} Repo
 * @typedef {{ from: string, to: string, kind: string, contract: string, evidence: Evidence[] }} Edge
 * @typedef {{ repo: string, kind: string, contract: string, path: string, line: number, reason: string }} Unmatched
 * @typedef {{ kind: string, name: string, evidence: Evidence[] }} Shared
 * @typedef {{ repo: string, path: string, reason: string }} Unparsed
 * @typedef {{ repos: Repo[], edges: Edge[], unmatched: Unmatched[], shared: Shared[], unparsed: Unparsed[] }} ServiceMap
 * @typedef {{ repo: string, probability: number, reasons: string[], files: (Place & { text: string })[] }} Candidate
 * @typedef {{ candidates: Candidate[], warnings: string[] }} Routing
 */

/**
 * @typedef {{ input: number, output: number, cache_read: number, cache_write: number, cost_usd: number | null, unpriced_tokens?: number }} Usage
 * @typedef {{ run: string, workflow: string, title: string, status: string, started: string, ended: string | null, usage: Usage }} Summary
 * @typedef {{ runs: Summary[], more: boolean, total: number }} Listed
 * @typedef {{ step: string, topic: string, text: string, files: { path: string, copy: string }[], sha256: string }} Question
 */

/**
 * @typedef {object} StepView
 * @property {string} step
 * @property {string} kind
 * @property {string} parent
 * @property {string[]} waits_for
 * @property {string} status
 * @property {string | null} started
 * @property {number | null} seconds
 * @property {Usage | null} usage
 * @property {string | null} error
 */

/**
 * @typedef {object} Shown
 * @property {string} run
 * @property {string} workflow
 * @property {string} status
 * @property {unknown} result
 * @property {Usage} usage
 * @property {string} [report]
 * @property {string} [error]
 * @property {Question[]} [questions]
 * @property {{ step: string, reason: string, until: string | null }[]} [pauses]
 * @property {boolean} changed
 * @property {string} started
 * @property {string | null} ended
 * @property {Record<string, unknown> | null} inputs
 * @property {string | null} [sandbox]
 * @property {string[]} [limits]
 * @property {{ name: string, model: string | null, billing: string }[]} [backends]
 * @property {{ budget: unknown }} [options]
 * @property {StepView[]} steps
 */

/**
 * @typedef {{ epoch: number, revision: number }} Cursor
 * @typedef {{ cursor: Cursor, whole: boolean, title: string | null, run: Shown | null, report: Piece[] | null }} News
 * @typedef {{ event: string, text?: string, model?: string, id?: string, name?: string, input?: unknown, failed?: boolean }} AgentEvent
 */

/**
 * One entry of the journal. Which fields it has depends on `event`.
 * @typedef {object} LogLine
 * @property {string} event
 * @property {string} time
 * @property {string} [text]
 * @property {AgentEvent} [detail]
 * @property {string} [verdict]
 * @property {string} [by]
 * @property {string} [comment]
 * @property {string} [reason]
 * @property {unknown} [outcome]
 * @property {unknown} [gave]
 */

/**
 * @typedef {object} Delivery
 * @property {number} id
 * @property {string} service
 * @property {string} ticket
 * @property {string} title
 * @property {string} received
 * @property {string} stage
 * @property {string | null} run
 * @property {string | null} error
 * @property {string} not_before
 */

export {};
