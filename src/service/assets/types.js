// What the API answers, for the type checker. openapi.json describes it in full.

/**
 * @typedef {{user: string, subject: string | null, roles: string[]}} Caller
 * @typedef {{run: string, owner: string | null, name: string | null, campaign?: string}} Origin
 *
 * @typedef {Origin & {
 *   state: "starting" | "live" | "frozen" | "silent" | "refused" | "cut_off" | "stopped" | "failed" | "ended",
 *   live: boolean, started: string, ended: string | null, exit_code: number | null, intent: string,
 *   command: string[], latest_command?: string, commands: number, failed_commands: number, directory: string,
 *   job?: string, verdict: string, reason: string, stopped?: string, denials: number, fingerprint?: string,
 *   seq?: number,
 * }} Run
 *
 * @typedef {{contact: string, channel: string, delivered: string | null, error: string, standing_by?: boolean}} Delivery
 * @typedef {Origin & {
 *   id: string, time: string, cause: string, test: boolean, summary: string, delivered: boolean,
 *   deliveries: Delivery[], acknowledged: string | null, acknowledged_by: string,
 * }} Alert
 *
 * @typedef {Origin & {
 *   id: string, type: string, lines: string[], expires: string, verdict?: string, scopes?: string[],
 * }} Question
 * @typedef {Origin & {
 *   id: string, type: string, lines: string[], time: string, outcome: string, answer: string,
 * }} PastQuestion
 *
 * @typedef {Origin & {
 *   seq: number, time: string, kind: string, attempt: string, reason?: string, hint?: string, count: number,
 *   run_denials: number,
 * }} Denial
 * @typedef {{name: string, runs: number, verdicts: Record<string, number>, first: string, latest: string}} Campaign
 *
 * A part is absent if the caller's roles do not show it.
 * @typedef {{
 *   faults: string[], live?: Run[], grave?: Run[], questions?: Question[], alerts?: Alert[], tests?: Alert[],
 *   chain_fault?: string, open_alerts?: number, undelivered_alerts?: number,
 * }} Overview
 *
 * What the console shows at one address. `page` is a report or an audit, which follows `nodes`.
 * @typedef {{title: string, nodes: import("./dom.js").Child, page?: string}} View
 */
export {};
