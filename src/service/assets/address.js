// Each view has an address such as "#/runs?owner=ann", which holds all that the view shows.
import { queryText } from "./api.js";

/** @typedef {{place: string, subject?: string, query: Record<string, string>}} Address */

/** @returns {Address} */
export function currentAddress() {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [place, subject] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { place, subject: subject ? decodeURIComponent(subject) : undefined, query };
  } catch {
    return { place: path, query };
  }
}

/**
 * @param {string} place
 * @param {import("./api.js").Query} [query]
 */
export const addressOf = (place, query = {}) => `#/${place}${queryText(query)}`;

/**
 * @param {"runs" | "campaigns"} place
 * @param {string} name
 */
export const addressOfOne = (place, name) => `#/${place}/${encodeURIComponent(name)}`;
