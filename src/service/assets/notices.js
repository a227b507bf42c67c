// What went wrong, kept in view until it is dismissed.
import { announce } from "./api.js";
import { element } from "./dom.js";

/** @type {Set<string>} */
const texts = new Set();

/** @param {string} text */
export function complain(text) {
  texts.add(text);
  announce();
}

export function dismissAll() {
  texts.clear();
}

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));

export function notices() {
  return [...texts].slice(-3).map((text) => {
    const onclick = () => texts.delete(text) && announce();
    return element("div", { "data-key": text }, element("p", text), element("button", { onclick }, "Dismiss"));
  });
}
