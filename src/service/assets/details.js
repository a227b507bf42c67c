// The page of one run, and of one campaign. Each is what can be done now, above the same report or audit that
// the command line writes.
import { addressOf, addressOfOne } from "./address.js";
import { alertList } from "./alerts.js";
import { queryText, read, request } from "./api.js";
import { may } from "./caller.js";
import { element } from "./dom.js";
import { causeOf, complain } from "./notices.js";
import { overview, waitingCard } from "./now.js";
import { commandOf, endingOf, runActions, stateBadge, whose } from "./runs.js";
import { tally } from "./search.js";
import { card, counted, facts, link, loaded, moment, shorten } from "./widgets.js";

/** @typedef {import("./types.js").View} View */

/** A report or an audit follows the ledger's whole chain. */
const PAGE_PATIENCE_MS = 300000;

/**
 * @param {string} label
 * @param {string} path
 * @param {string} name Of the file.
 */
function download(label, path, name) {
  const onclick = async (/** @type {MouseEvent} */ { detail }) => {
    if (detail > 1) return;
    try {
      const href = URL.createObjectURL(new Blob([await request("GET", path, { patience: PAGE_PATIENCE_MS })]));
      element("a", { href, download: name }).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      complain(`Not saved: ${causeOf(error)}.`);
    }
  };
  return element("button", { onclick }, label);
}

/** @param {import("./api.js").Answer<string>} page */
const pageState = (page) => (page.error || !page.value) && element("section", loaded(page, () => null));

/**
 * @param {import("./types.js").Run} run
 * @param {string} path
 */
function runFacts(run, path) {
  const denials = counted(run.denials, "denial");
  return element("div",
    facts([
      ["State", [stateBadge(run), " ", endingOf(run)]],
      [run.commands > 1 ? "Latest command" : "Command", element("code", shorten(commandOf(run), 2000))],
      ["Whose", link(addressOf("runs", { owner: run.owner || "-" }), whose(run))],
      ["Campaign", run.campaign && (may("operator") ? link(addressOfOne("campaigns", run.campaign), run.campaign) : run.campaign)],
      ["Job", run.job],
      ["Time", [moment(run.started), run.ended && [" to ", moment(run.ended)]]],
      ["Refused", run.denials > 0 && (may("operator") ? link(addressOf("denials", { run: run.run }), denials) : denials)],
    ]),
    element("div.pager", run.live && runActions(run),
            download("Save the report", `${path}/report?format=html`, `cofferdam-report-${run.run}.html`),
            download("Save the events", `${path}/events`, `cofferdam-events-${run.run}.jsonl`)));
}

/** @param {string} run */
function alertsOf(run) {
  const answer = read(`/v1/alerts${queryText({ run, limit: "50" })}`);
  if (!answer.error && !answer.value?.alerts.length) return null;
  return card("alerts", "Alerts", answer.value?.next && link(addressOf("alerts", { run }), "All of them"),
              loaded(answer, ({ alerts }) => alertList(alerts)));
}

/** @type {(id: string) => View} */
export function runView(id) {
  const path = `/v1/runs/${encodeURIComponent(id)}`;
  const answer = read(path);
  const title = `Run ${id}`;
  const subject = card("subject", title, null, loaded(answer, (run) => runFacts(run, path)), "h1");
  if (!answer.value) return { title, nodes: subject };

  // A chain that breaks adds no event to the run.
  const version = `${answer.value.seq} ${overview().value?.chain_fault}`;
  const report = read(`${path}/report?format=html`, { patience: PAGE_PATIENCE_MS, version });
  const waiting = overview().value?.questions?.filter(({ run }) => run === id) ?? [];
  return { title, nodes: [subject, waitingCard(waiting), may("operator") && alertsOf(id), pageState(report)], page: report.value };
}

/** @type {(name: string) => View} */
export function campaignView(name) {
  const title = `Campaign ${name}`;
  const answer = read("/v1/campaigns");
  /** @type {import("./types.js").Campaign | undefined} */
  const campaign = answer.value?.campaigns.find((/** @type {{name: string}} */ known) => known.name === name);
  if (!campaign) {
    return { title, nodes: card("subject", title, null, loaded(answer, () => element("p.trouble", "There is no such campaign.")), "h1") };
  }
  const path = `/v1/audit${queryText({ campaign: name, format: "html" })}`;
  const audit = read(path, { patience: PAGE_PATIENCE_MS, version: JSON.stringify([campaign, overview().value?.chain_fault]) });
  const subject = loaded(answer, () => [
    facts([
      ["Runs", link(addressOf("runs", { campaign: name }), counted(campaign.runs, "run"))],
      ["Verdicts", tally(campaign)],
      ["Started", [moment(campaign.first), " to ", moment(campaign.latest)]],
      ["Search", [link(addressOf("denials", { campaign: name }), "Its denials"), ", ", link(addressOf("alerts", { campaign: name }), "its alerts")]],
      ["Audited", audit.at && moment(audit.at.toISOString())],
    ]),
    element("div.pager", download("Save the audit", path, "cofferdam-audit.html")),
  ]);
  return { title, nodes: [card("subject", title, null, subject, "h1"), pageState(audit)], page: audit.value };
}
