// The one way to fetch. No request waits for ever, and views read answers that keep themselves current.
//
// The session's token lives in sessionStorage and travels in a header. A cookie would be sent with other sites'
// requests, and to every other port of localhost.

/** @typedef {Record<string, string | undefined>} Query */
/**
 * @template T
 * @typedef {{value?: T, at?: Date, error?: Refusal}} Answer `value` is the last good one, from `at`.
 */

const REFRESH_MS = 1500;
const PATIENCE_MS = 15000;

/** Fires "change" when there is something new to draw, and "expired" when the session has ended. */
export const news = new EventTarget();
export const announce = () => news.dispatchEvent(new Event("change"));

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the service did not answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {Query} query */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * The answer, parsed if it is JSON. Throws a Refusal.
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, token?: string, patience?: number}} [options] `token` is in place of the session's.
 * @returns {Promise<any>}
 */
export async function request(method, path, { body, token, patience = PATIENCE_MS } = {}) {
  const session = sessionStorage.getItem("token");
  let response, content;
  try {
    response = await fetch(path, {
      method, credentials: "omit", body: body && JSON.stringify(body), signal: AbortSignal.timeout(patience),
      headers: { Authorization: `Bearer ${token ?? session}` },
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    content = await (isJson ? response.json() : response.text());
  } catch {
    throw new Refusal("the service does not answer", 0);
  }
  if (response.ok) return content;
  if (response.status === 401 && token === undefined && session === sessionStorage.getItem("token")) {
    news.dispatchEvent(new Event("expired"));
  }
  throw new Refusal(content.error ?? `the service answered with status ${response.status}`, response.status);
}

/** @type {Map<string, Answer<any> & {due: number, busy?: boolean, wanted?: boolean, version?: unknown}>} */
const answers = new Map();

/**
 * What is known of `path` now. It is fetched again and again, or with a `version` whenever that has changed.
 * @param {string} path
 * @param {{patience?: number, version?: unknown}} [options]
 * @returns {Answer<any>}
 */
export function read(path, { patience, version } = {}) {
  const answer = answers.get(path) ?? { due: 0 };
  answers.set(path, answer);
  answer.wanted = true;
  const isCurrent = version !== undefined && version === answer.version && !answer.error;
  if (answer.busy || isCurrent || performance.now() < answer.due) return answer;

  const asked = performance.now();
  answer.busy = true;
  request("GET", path, { patience }).then((value) => ({ value, at: new Date(), error: undefined }), (error) => ({ error }))
    .then((result) => {
      // What is costly to make is asked for less often.
      const pause = version === undefined || result.error ? 0 : 4 * (performance.now() - asked);
      Object.assign(answer, result, { busy: false, version, due: performance.now() + Math.max(pause, REFRESH_MS) });
      announce();
    });
  return answer;
}

/** Forgets every answer that was not read since the last call. */
export function sweep() {
  for (const [path, answer] of answers) {
    if (!answer.wanted) answers.delete(path);
    answer.wanted = false;
  }
}

/** Has every answer fetched again as soon as it is read. */
export function hurry() {
  for (const answer of answers.values()) answer.due = 0;
}

export function forget() {
  answers.clear();
}
