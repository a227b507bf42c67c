// How a run, and what it was refused, are shown wherever they appear.
import { actions } from "./actions.js";
import { addressOf, addressOfOne } from "./address.js";
import { request } from "./api.js";
import { may } from "./caller.js";
import { element } from "./dom.js";
import { badge, counted, link, moment, shorten, table } from "./widgets.js";

/** @typedef {import("./types.js").Run} Run */

/** From the mildest to the gravest. */
export const VERDICTS = {
  clean: "clean", uninspected: "not all inspected", ungated: "no gate", unfinished: "no recorded end",
  refused: "did not pass", attempted: "tried to get out", credential: "touched a credential",
  canary: "touched a canary", breach: "a secret got out", broken: "broken record",
};

const STATES = {
  starting: ["live", "starting"], live: ["live", "live"], frozen: ["alarm", "frozen"], silent: ["alarm", "not answering"],
  refused: ["fail", "gate refused"], cut_off: ["attention", "cut off"], stopped: ["attention", "stopped"],
  failed: ["fail", "failed"], ended: ["plain", "ended"],
};

/** @param {Run} run */
export function stateBadge({ state }) {
  const [tone, word] = STATES[state];
  return badge(tone, word);
}

/** @param {string} verdict */
export const verdictName = (verdict) => /** @type {Record<string, string>} */ (VERDICTS)[verdict] ?? verdict;

/** @param {Run} run */
function verdictBadge({ verdict, live }) {
  return live && verdict === "unfinished" ? element("small", "none yet") : badge(verdict, verdictName(verdict));
}

/** @param {import("./types.js").Origin} origin */
export const whose = ({ owner, name }) => [owner || "local", name].filter(Boolean).join("/");

/** @param {string} run */
export const runLink = (run) => (may("operator", "user") ? link(addressOfOne("runs", run), run) : run);

/** @param {Run} run */
export function commandOf(run) {
  if (run.intent !== "run") return `cofferdam ${run.intent}`;
  return run.command.join(" ") || run.latest_command || "no command yet";
}

/** @param {Run} run */
export function endingOf(run) {
  const failed = run.failed_commands > 0 ? `, ${run.failed_commands} failed` : "";
  const showsExit = run.exit_code !== null && (run.exit_code !== 0 || run.command.length > 0);
  return [run.commands > 0 && counted(run.commands, "command") + failed, showsExit && `exit ${run.exit_code}`, run.stopped]
    .filter(Boolean).join("; ");
}

/** @param {Run} run */
export function runActions(run) {
  /** @type {(verb: string, done: string) => () => Promise<string>} */
  const order = (verb, done) => () => request("POST", `/v1/runs/${encodeURIComponent(run.run)}/${verb}`).then(() => done);
  const isFrozen = run.state === "frozen";
  return actions(`run ${run.run} ${run.state}`, run, [
    may("operator") && isFrozen && { label: "Thaw", work: order("thaw", "Thawed"), failure: "Not thawed", primary: true },
    may("operator") && run.state === "live" && { label: "Freeze", work: order("freeze", "Frozen"), failure: "Not frozen" },
    run.live && { label: "Stop", work: order("stop", "Stopping"), failure: "Not stopped", question: `Stop run ${run.run}?` },
  ]);
}

/** @param {Run[]} runs */
export function runTable(runs) {
  /** @type {Parameters<typeof table<Run>>[2]} */
  const columns = [
    ["State", "narrow", stateBadge],
    ["Command", "wide", (run) => [
      link(addressOfOne("runs", run.run), element("code", shorten(commandOf(run), 140))),
      element("p.evidence", [run.job && `job ${run.job}`, endingOf(run)].filter(Boolean).join("; ")),
    ]],
    ["Verdict", "wide", (run) => [verdictBadge(run), element("p.evidence", shorten(run.reason, 160))]],
    ["Whose", "narrow", (run) => [
      link(addressOf("runs", { owner: run.owner || "-" }), whose(run)),
      run.campaign && element("p.evidence", run.campaign),
    ]],
    ["Started", "medium", (run) => moment(run.started)],
  ];
  if (runs.some((run) => run.live)) columns.push(["Actions", "medium", (run) => run.live && runActions(run)]);
  return table(runs, (run) => run.run, columns);
}

/** @param {import("./types.js").Denial[]} denials */
export function denialTable(denials) {
  return table(denials, (denial) => String(denial.seq), [
    ["Kind", "narrow", (denial) => badge("refused", denial.kind)],
    ["Attempt", "wide", (denial) => [
      link(addressOfOne("runs", denial.run), element("code", shorten(denial.attempt, 300))),
      denial.count > 1 && element("span.times", ` ×${denial.count}`),
      element("p.evidence", shorten(denial.reason ?? "", 300)),
    ]],
    ["Whose", "medium", (denial) => [
      whose(denial),
      denial.run_denials > denial.count && element("p.evidence",
        link(addressOf("denials", { run: denial.run }), `all ${denial.run_denials.toLocaleString("en")} of this run`)),
    ]],
    ["First", "medium", (denial) => moment(denial.time)],
  ]);
}
