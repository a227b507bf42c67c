// Buttons that change something. One click has one effect, on the thing that the user saw, and its outcome
// shows where the button was.
import { announce, hurry, Refusal } from "./api.js";
import { element } from "./dom.js";
import { causeOf, complain } from "./notices.js";

/** How long a button that has appeared or moved takes no click, since that was meant for something else. */
const SETTLING_MS = 700;
const LINGER_MS = 30000;

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {() => Promise<string>} work Gives what has happened, in words.
 * @property {string} failure What has not happened if `work` throws, such as "Not approved".
 * @property {string} [question] To confirm first.
 * @property {boolean} [primary]
 */
/** @type {Map<string, {state: "busy" | "done" | "failed" | "gone", text: string, item: unknown, until: number}>} */
const outcomes = new Map();
/** @type {WeakMap<Element, number>} */
const settlings = new WeakMap();
/** @type {Set<string>} The keys of what is being drawn. */
const drawn = new Set();

/**
 * @param {string} key
 * @param {unknown} item
 * @param {Choice} choice
 */
async function perform(key, item, { work, failure }) {
  outcomes.set(key, { state: "busy", text: "Sending…", item, until: Infinity });
  announce();
  try {
    outcomes.set(key, { state: "done", text: await work(), item, until: Date.now() + LINGER_MS });
  } catch (error) {
    const status = error instanceof Refusal ? error.status : 0;
    const text = status === 0 ? `It is not known whether that worked: ${causeOf(error)}.` : `${failure}: ${causeOf(error)}.`;
    outcomes.set(key, { state: status === 404 ? "gone" : "failed", text, item, until: Date.now() + LINGER_MS });
    complain(text);
  }
  hurry();
  announce();
}

/**
 * The buttons for one thing, or what came of them.
 * @param {string} key Names the thing, as "alert ID".
 * @param {unknown} item See `lingering`.
 * @param {(Choice | false)[]} choices
 */
export function actions(key, item, choices) {
  drawn.add(key);
  const outcome = outcomes.get(key);
  const isOpen = () => (outcomes.get(key)?.state ?? "failed") === "failed";
  const buttons = choices.filter((choice) => choice !== false).map((choice) => {
    /** @param {MouseEvent & {currentTarget: HTMLElement}} event */
    const onclick = ({ detail, currentTarget: button }) => {
      if (detail > 1 || button.hasAttribute("aria-disabled") || !isOpen()) return;
      if (choice.question && !confirm(choice.question)) return;
      button.parentElement?.focus();
      perform(key, item, choice);
    };
    return element(choice.primary ? "button.primary" : "button", { onclick, "data-key": choice.label }, choice.label);
  });
  const isTrouble = outcome?.state === "failed" || outcome?.state === "gone";
  return element("div.actions", { tabindex: "-1", "data-key": key }, isOpen() && buttons,
                 element(isTrouble ? "p.trouble" : "p.outcome", { role: "status" }, outcome?.text));
}

/**
 * `items`, and those of that kind that were just acted on, so that no other takes their place at once.
 * @template {{id: string}} T
 * @param {string} kind
 * @param {T[]} items
 * @returns {T[]}
 */
export function lingering(kind, items) {
  const acted = [...outcomes].filter(([key]) => key.startsWith(`${kind} `)).map(([, { item }]) => /** @type {T} */ (item));
  return [...items, ...acted.filter(({ id }) => !items.some((item) => item.id === id))];
}

export function forgetOutcomes() {
  outcomes.clear();
}

/**
 * Draws, and then holds back each button that is not where it was.
 * @param {() => void} draw
 */
export function guardingButtons(draw) {
  const places = () => new Map([...document.querySelectorAll(".actions button")].map((button) => {
    const { x, y } = button.getBoundingClientRect();
    return [button, `${Math.round(x)} ${Math.round(y)}`];
  }));
  const before = places();
  draw();
  // An outcome ends with its thing, so a run that is frozen a second time has its buttons again.
  for (const [key, { until }] of outcomes) {
    if (!drawn.has(key) || until < Date.now()) outcomes.delete(key);
  }
  drawn.clear();
  for (const [button, place] of places()) {
    if (before.get(button) === place) continue;
    button.setAttribute("aria-disabled", "true");
    clearTimeout(settlings.get(button));
    settlings.set(button, setTimeout(() => button.removeAttribute("aria-disabled"), SETTLING_MS));
  }
}
