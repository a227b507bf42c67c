// Draws the view that the address names, whenever there is something new.
import { forgetOutcomes, guardingButtons } from "./actions.js";
import { addressOf, currentAddress } from "./address.js";
import { news, sweep } from "./api.js";
import { caller, may } from "./caller.js";
import { campaignView, runView } from "./details.js";
import { element, printable, render, sectionsOf } from "./dom.js";
import { notices } from "./notices.js";
import { needsOf, nowView, overview } from "./now.js";
import { alertsView, campaignsView, denialsView, questionsView, runsView } from "./search.js";
import { hasSession, isStarting, loginView, logOut, startSession } from "./session.js";
import { badge, card, link, moment } from "./widgets.js";

/** @typedef {import("./types.js").View} View */

/**
 * @type {{place: string, name: string, roles?: string[], all: (address: import("./address.js").Address) => View,
 *         one?: (name: string) => View}[]}
 */
const PLACES = [
  { place: "", name: "Now", all: nowView },
  { place: "runs", name: "Runs", roles: ["operator", "user"], all: runsView, one: runView },
  { place: "denials", name: "Denials", roles: ["operator"], all: denialsView },
  { place: "alerts", name: "Alerts", roles: ["operator"], all: alertsView },
  { place: "questions", name: "Questions", roles: ["approver"], all: questionsView },
  { place: "campaigns", name: "Campaigns", roles: ["operator"], all: campaignsView, one: campaignView },
];

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {string | undefined} */
let shownPage;

/** @returns {View} */
function currentView() {
  const address = currentAddress();
  const entry = PLACES.find(({ place }) => place === address.place);
  if (entry && address.subject && entry.one) return entry.one(address.subject);
  if (entry) return entry.all(address);
  return { title: "No such view", nodes: card("subject", "No such view", null, link(addressOf(""), "Go to the first one"), "h1") };
}

/** @param {import("./dom.js").Child} mark What needs the caller, which shows on every view. */
function navigation(mark) {
  const me = caller();
  const links = PLACES.filter(({ roles }) => !roles || may(...roles)).map(({ place, name }) => element(
    "a", { href: addressOf(place), "aria-current": place === currentAddress().place && "page" }, name, place === "" && mark));
  return [
    element("nav", { "aria-label": "Views" }, links),
    element("div", { id: "account" }, me && element("span.span", `${me.subject ?? me.user} (${me.roles.join(", ")})`),
            element("button", { onclick: logOut }, "Log out")),
  ];
}

/**
 * Why nothing on the page can be relied on.
 * @param {import("./api.js").Answer<import("./types.js").Overview>} answer
 */
function warnings({ value, error, at }) {
  const cause = error?.status === 0 ? "The service does not answer." : `The service cannot say what is going on: ${error?.message}.`;
  return [
    error && element("div", { "data-key": "outage" },
                     element("p", cause, at && [" What you see is from ", moment(at.toISOString()), "."])),
    value?.chain_fault && element("div", { "data-key": "chain" },
                                  element("p", `The ledger does not verify, so no verdict can be relied on: ${value.chain_fault}.`)),
  ];
}

function draw() {
  if (isStarting()) return;
  const state = hasSession() ? overview() : {};
  const needs = state.value ? needsOf(state.value) : [];
  const mark = state.error ? "!" : needs.reduce((sum, { count }) => sum + count, 0);
  const tone = state.error || needs.some(({ isAlarm }) => isAlarm) ? "alarm" : "attention";
  const view = hasSession() ? currentView() : loginView();

  document.title = printable(`${mark ? `(${mark}) ` : ""}${view.title} · Cofferdam console`);
  part("main").classList.toggle("stale", Boolean(state.error));
  guardingButtons(() => {
    render(part("#problem"), [warnings(state), notices()]);
    render(part("#masthead"), [element("p.brand", "Cofferdam"), hasSession() && navigation(mark !== 0 && badge(tone, mark))]);
    render(part("#view"), view.nodes);
    if (view.page !== shownPage) render(part("#page"), sectionsOf(view.page ?? ""));
    shownPage = view.page;
  });
  sweep();
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#login=")) {
    startSession();
    return;
  }
  forgetOutcomes();
  draw();
  part("main").focus({ preventScroll: true });
  scrollTo(0, 0);
});
news.addEventListener("change", draw);
setInterval(draw, 500);
startSession();
