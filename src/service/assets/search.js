// The views that find things. The service searches, filters and pages; the address says what for.
import { lingering } from "./actions.js";
import { addressOf, addressOfOne } from "./address.js";
import { alertList } from "./alerts.js";
import { queryText, read } from "./api.js";
import { may } from "./caller.js";
import { element } from "./dom.js";
import { overview, waitingCard } from "./now.js";
import { pastQuestionList } from "./questions.js";
import { denialTable, runTable, verdictName, VERDICTS } from "./runs.js";
import { badge, card, link, loaded, moment, table } from "./widgets.js";

/** @typedef {import("./address.js").Address} Address */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./types.js").View} View */

const TIMES = ["since", "until"];

/**
 * As a `datetime-local` input holds it. An address holds UTC, so that it means the same to everybody.
 * @param {string} text
 */
function localTime(text) {
  const time = new Date(text);
  return Number.isNaN(time.getTime()) ? "" : time.toLocaleString("sv").replace(" ", "T").slice(0, 16);
}

/**
 * @param {Address} address
 * @param {Child} [more] Further fields.
 */
function filters({ place, query }, more) {
  const onsubmit = (/** @type {SubmitEvent & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const given = [...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value).trim()])
      .filter(([, value]) => value).map(([name, value]) => [name, TIMES.includes(name) ? new Date(value).toISOString() : value]);
    location.hash = addressOf(place, Object.fromEntries(given));
  };
  /** @type {(label: string, name: string, attributes?: import("./dom.js").Attributes) => HTMLElement} */
  const field = (label, name, attributes) => element("label", label, element("input", { name, value: query[name], ...attributes }));
  /** @type {(label: string, name: string) => HTMLElement} */
  const timeField = (label, name) => field(label, name, { type: "datetime-local", value: localTime(query[name]) });
  const verdicts = new Set(["", ...Object.keys(VERDICTS), query.verdict ?? ""]);
  return element("form.filters", { onsubmit, role: "search", "data-key": location.hash },
    field("Search", "q", { type: "search", placeholder: "Words that must all occur" }),
    query.run && field("Run", "run"),
    may("operator", "approver") && field("Owner", "owner", { placeholder: "- for local" }),
    field("Campaign", "campaign"),
    element("label", "Verdict of the run", element("select", { name: "verdict" },
      [...verdicts].map((value) => element("option", { value, selected: value === query.verdict }, verdictName(value) || "any")))),
    more, timeField("From", "since"), timeField("Until", "until"),
    element("button.primary", "Search"));
}

/**
 * @param {Address} address
 * @param {string} title
 * @param {(page: any) => Child} show For a page that is not empty.
 * @param {{asked?: import("./api.js").Query, fields?: Child, hint?: Child}} [options]
 */
function searchCard(address, title, show, { asked, fields, hint } = {}) {
  const { place, query } = address;
  const { cursor = "", ...filter } = query;
  const isFiltered = Object.keys(filter).length > 0;
  const results = loaded(read(`/v1/${place}${queryText({ limit: "50", ...asked, ...filter, cursor })}`), (page) => [
    page.damaged?.map((/** @type {string} */ fault) => element("p.trouble", `Damaged: ${fault}`)),
    page[place].length > 0 ? show(page)
      : element("p.empty", page.next ? "None so far, and older ones are still to be searched." : `There are no ${isFiltered ? "such " : ""}${place}.`),
    element("p.pager", cursor && link(addressOf(place, filter), "Newest"),
            page.next && link(addressOf(place, { ...filter, cursor: page.next }), "Older")),
  ]);
  const aside = isFiltered ? link(addressOf(place), "Clear the search") : "Newest first";
  return card(place, title, aside, element("div", filters(address, fields), hint && element("p.hint", hint), results), "h1");
}

/** @type {(address: Address) => View} */
export const runsView = (address) => ({ title: "Runs", nodes: searchCard(address, "Runs", ({ runs }) => runTable(runs)) });

/** @type {(address: Address) => View} */
export function denialsView(address) {
  const { query } = address;
  const few = query.few ?? String(!query.run && !query.q);
  const hint = few === "true" && ["Only the first five of each run are here, so that a noisy one hides no other. ",
                                  link(addressOf("denials", { ...query, cursor: undefined, few: "false" }), "Show all")];
  return { title: "Denials", nodes: searchCard(address, "Denials", ({ denials }) => denialTable(denials), { asked: { few }, hint }) };
}

/** @type {(address: Address) => View} */
export function alertsView(address) {
  const fields = element("label", "Show", element("select", { name: "open" },
    element("option", { value: "" }, "all"), element("option", { value: "true", selected: address.query.open === "true" }, "open ones")));
  return { title: "Alerts", nodes: searchCard(address, "Alerts", ({ alerts }) => alertList(lingering("alert", alerts)), { fields }) };
}

/** @type {(address: Address) => View} */
export function questionsView(address) {
  const asked = searchCard(address, "Questions", ({ questions }) => pastQuestionList(questions));
  return { title: "Questions", nodes: [waitingCard(overview().value?.questions ?? []), asked] };
}

/**
 * How many of its runs have each verdict, the gravest first.
 * @param {import("./types.js").Campaign} campaign
 */
export function tally({ name, verdicts }) {
  return element("p.tally", Object.keys(VERDICTS).reverse().filter((verdict) => verdicts[verdict]).map((verdict) => (
    link(addressOf("runs", { campaign: name, verdict }), badge(verdict, `${verdicts[verdict].toLocaleString("en")} ${verdictName(verdict)}`)))));
}

/** @type {() => View} */
export function campaignsView() {
  const list = loaded(read("/v1/campaigns"), (/** @type {{campaigns: import("./types.js").Campaign[]}} */ { campaigns }) => {
    if (campaigns.length === 0) return element("p.empty", "There is none yet. Try ", element("code", "cofferdam batch --campaign NAME"), ".");
    return table(campaigns, ({ name }) => name, [
      ["Campaign", "medium", ({ name }) => link(addressOfOne("campaigns", name), name)],
      ["Runs", "narrow", ({ runs }) => runs.toLocaleString("en")],
      ["Verdicts", "wide", tally],
      ["Latest run", "medium", ({ latest }) => moment(latest)],
    ]);
  });
  return { title: "Campaigns", nodes: card("campaigns", "Campaigns", "Latest first", list, "h1") };
}
