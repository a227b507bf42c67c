// The small parts that every view is made of. The style sheets have a look for each.
import { element } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {string} text
 * @param {number} length
 */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/**
 * @param {string} state A word that the style sheet has a colour for.
 * @param {string | number} text
 */
export const badge = (state, text = state) => element(`span.badge.is-${state}`, text);

/**
 * @param {string} href
 * @param {Child} text
 */
export const link = (href, text) => element("a", { href }, text);

/** @param {string} text A time in RFC 3339. */
export function moment(text) {
  const time = new Date(text);
  const isToday = time.toDateString() === new Date().toDateString();
  const shown = time.toLocaleString("sv", { timeStyle: "medium", dateStyle: isToday ? undefined : "short" });
  return element("time", { datetime: text, title: text }, shown);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} aside
 * @param {Child} content
 * @param {"h1" | "h2"} [rank]
 */
export function card(id, title, aside, content, rank = "h2") {
  return element("section", { id }, element("header", element(rank, title), element("p", aside)), content);
}

/**
 * On a narrow screen each row becomes a card, in which every cell has its heading.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {[heading: string, width: "narrow" | "medium" | "wide", cell: (item: T) => Child][]} columns
 */
export function table(items, keyOf, columns) {
  const head = columns.map(([heading, width]) => element(`th.${width}`, { scope: "col" }, heading));
  const rows = items.map((item) => element("tr", { "data-key": keyOf(item) },
    columns.map(([heading, , cell]) => element("td", { "data-label": heading }, element("div", cell(item))))));
  return element("table", element("thead", element("tr", head)), element("tbody", rows));
}

/** @param {[name: string, value: Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return element("dl.facts", pairs.map(([name, value]) => value && element("div", element("dt", name), element("dd", value)))
    .filter((fact) => fact instanceof Node));
}

/**
 * What `show` makes of an answer. One that is missing or out of date says so, and never passes for an empty one.
 * @template T
 * @param {import("./api.js").Answer<T>} answer
 * @param {(value: T) => Child} show
 */
export function loaded({ value, error }, show) {
  const state = value === undefined ? "This cannot be shown" : "This is out of date";
  return element("div",
    error && element("p.trouble", { "data-key": "error" }, `${state}: ${error.message}.`),
    value === undefined ? !error && element("p.empty", "Loading…") : show(value));
}
