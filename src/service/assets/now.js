// The first view, which answers "what needs me now?"
import { lingering } from "./actions.js";
import { addressOf } from "./address.js";
import { alertList } from "./alerts.js";
import { read } from "./api.js";
import { may } from "./caller.js";
import { element } from "./dom.js";
import { questionList } from "./questions.js";
import { denialTable, runTable } from "./runs.js";
import { card, counted, link, loaded } from "./widgets.js";

/** @typedef {import("./types.js").Overview} Overview */
/** @typedef {{count: number, text: string, isAlarm: boolean}} Need */

/** A service that takes longer than this is said not to answer. */
const HEARTBEAT_PATIENCE_MS = 4000;

/** @returns {import("./api.js").Answer<Overview>} */
export const overview = () => read("/v1/overview", { patience: HEARTBEAT_PATIENCE_MS });

/** @param {import("./types.js").Run} run */
const isStuck = (run) => run.state === "frozen" || run.state === "silent";

/**
 * Everything that forbids a calm look, the gravest first.
 * @param {Overview} board
 * @returns {Need[]}
 */
export function needsOf(board) {
  const { faults, live = [], grave = [], questions = [], tests = [], open_alerts: alerts = 0 } = board;
  /** @type {(count: number, noun: string, rest: string, isAlarm: boolean) => Need} */
  const need = (count, noun, rest, isAlarm) => ({ count, text: `${counted(count, noun)} ${rest}`, isAlarm });
  return [
    { count: board.chain_fault ? 1 : 0, text: "The record is broken", isAlarm: true },
    need(alerts, "alert", "to acknowledge", true),
    need(faults.length, "fault", "in the records", true),
    need(live.filter((run) => run.state === "frozen").length, "run", "frozen", true),
    need(live.filter((run) => run.state === "silent").length, "run", "not answering", true),
    need(questions.length, "question", "to answer", false),
    need(grave.length, "run", "to look into", false),
    need(tests.filter((test) => !test.delivered).length, "test alert", "not delivered", false),
  ].filter(({ count }) => count > 0);
}

/** @param {Overview} board */
function calmHeadline(board) {
  // A role that cannot see alerts must not be told that there are none.
  if (board.alerts) return "Nothing needs you";
  if (board.questions) return "No question waits";
  return board.live ? "Your runs" : "Your roles show nothing here";
}

/** @param {import("./api.js").Answer<Overview>} answer */
function banner({ value: board, error }) {
  /** @type {(state: string, headline: string, ...rest: import("./dom.js").Child[]) => HTMLElement} */
  const shown = (state, headline, detail, figures) => element(`section.banner.is-${state}`, { id: "verdict" },
    element("div", { "aria-live": "polite" }, element("h1.headline", headline), detail), figures);
  if (error) return shown("alarm", "The state is not known", element("p", "Runs go on without the console, and may need you."));
  if (!board) return shown("plain", "Loading…");

  const needs = needsOf(board);
  const calm = board.alerts || board.questions ? "pass" : "plain";
  const tone = needs.some(({ isAlarm }) => isAlarm) ? "alarm" : "attention";
  const undelivered = board.undelivered_alerts ?? 0;
  /** @type {[string, number | undefined][]} */
  const figures = [["live runs", board.live?.length], ["questions", board.questions?.length], ["open alerts", board.open_alerts]];
  return shown(needs.length > 0 ? tone : calm, needs.map(({ text }) => text).join(", ") || calmHeadline(board),
    undelivered > 0 && element("p", `${counted(undelivered, "alert")} did not reach every contact, so others may not know.`),
    element("dl.figures", figures.map(([name, count]) => count !== undefined
      && element("div", element("dt", name), element("dd", count)))));
}

/** @param {import("./types.js").Question[]} waiting */
export function waitingCard(waiting) {
  const questions = lingering("question", waiting);
  return questions.length > 0 && card("approvals", "Waiting for an answer", "No answer in time is a no", questionList(questions));
}

/** @param {Overview} board */
function cardsOf({ faults, live, grave = [], questions = [], alerts: open = [], tests = [], open_alerts: all = 0 }) {
  const listed = lingering("alert", [...open, ...tests]);
  const alerts = listed.filter((alert) => !alert.test);
  const trials = listed.filter((alert) => alert.test);
  const stuck = live?.filter(isStuck) ?? [];
  const others = live?.filter((run) => !isStuck(run));
  const more = link(addressOf("alerts", { open: "true" }), all > open.length ? `All ${all} open alerts` : "Search alerts");
  return [
    faults.length > 0 && card("faults", "Faults in the records", "All that could be read is shown",
                              element("ul.reasons.trouble", faults.map((fault) => element("li", fault)))),
    waitingCard(questions),
    alerts.length > 0 && card("alerts", "Alerts", more, alertList(alerts)),
    stuck.length > 0 && card("stuck", "Frozen or not answering", "They stay so until somebody acts", runTable(stuck)),
    grave.length > 0 && card("grave", "To look into", "From the last 24 hours", runTable(grave)),
    trials.length > 0 && card("tests", "Test alerts", "The gate may be waiting for one to be acknowledged", alertList(trials)),
    others && card("runs", "Live runs", link(addressOf("runs"), "All runs"),
                   others.length > 0 ? runTable(others) : element("p.empty", "Nothing is running.")),
  ];
}

function latestDenials() {
  const list = loaded(read("/v1/denials?few=true&limit=15"), ({ denials }) => (
    denials.length > 0 ? denialTable(denials) : element("p.empty", "Nothing has been refused.")));
  return card("denials", "Latest denials", ["The first five of each run. ", link(addressOf("denials"), "Search denials")], list);
}

/** @returns {import("./types.js").View} */
export function nowView() {
  const answer = overview();
  return { title: "Now", nodes: [banner(answer), answer.value && cardsOf(answer.value), may("operator") && latestDenials()] };
}
