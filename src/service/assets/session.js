// Who is logged in: by a link, a token, the identity provider, or another tab of this browser.
import { announce, forget, news, queryText, Refusal, request } from "./api.js";
import { element } from "./dom.js";
import { causeOf, complain, dismissAll } from "./notices.js";

/** How long another tab has to offer its session. */
const OFFER_MS = 300;
/** It reaches only pages of this origin, which counts the port. */
const tabs = new BroadcastChannel("session");

let starting = true;
/** @type {string | null} */
let provider = null;

export const isStarting = () => starting;
export const hasSession = () => sessionStorage.getItem("token") !== null;

/** @param {string | null} token */
function keep(token) {
  if (token === null) sessionStorage.removeItem("token");
  else sessionStorage.setItem("token", token);
  forget();
  announce();
}

/**
 * A session that is open stays so if this fails.
 * @param {string} failure
 * @param {() => Promise<{token: string}>} open
 */
async function logIn(failure, open) {
  try {
    const { token } = await open();
    dismissAll();
    keep(token);
  } catch (error) {
    complain(`${failure}: ${causeOf(error)}.${hasSession() ? " You are still logged in." : ""}`);
  }
}

/** @param {string} token */
function exchange(token) {
  if (/[^!-~]/.test(token)) throw new Error("a token has no spaces and no letters outside ASCII");
  return request("POST", "/v1/session", { token });
}

async function goToProvider() {
  try {
    const { url, state, verifier } = await request("GET", "/login?begin=true", { token: "" });
    sessionStorage.setItem("login", JSON.stringify({ state, verifier, back: location.hash }));
    location.assign(url);
  } catch (error) {
    complain(`The identity provider cannot be used: ${causeOf(error)}.`);
  }
}

/** @param {URLSearchParams} reply */
function returnFromProvider(reply) {
  const { state, verifier, back = "" } = JSON.parse(sessionStorage.getItem("login") ?? "{}");
  sessionStorage.removeItem("login");
  history.replaceState(null, "", `/${back}`);
  // Otherwise a link could log its reader in as somebody else.
  if (reply.get("state") !== state) throw new Error("this tab did not begin that login");
  const code = reply.get("code");
  if (!code) throw new Error(`the identity provider said ${reply.get("error_description") ?? reply.get("error")}`);
  return request("POST", `/login${queryText({ code, verifier })}`, { token: "" });
}

/** Uses what the address brings, and takes it out of the address. */
export async function startSession() {
  const link = new URLSearchParams(location.hash.slice(1)).get("login");
  const reply = new URLSearchParams(location.search);
  if (link !== null) history.replaceState(null, "", "/");
  if (!hasSession()) {
    tabs.postMessage(null);
    await new Promise((resolve) => { setTimeout(resolve, OFFER_MS); });
  }
  if (link !== null) await logIn("That link has been used or has expired", () => exchange(link));
  if (reply.has("state")) await logIn("Not logged in", () => returnFromProvider(reply));
  starting = false;
  announce();
  ({ provider } = await request("GET", "/login", { token: "" }).catch(() => ({ provider })));
  announce();
}

export async function logOut() {
  const token = sessionStorage.getItem("token") ?? "";
  dismissAll();
  keep(null);
  await request("DELETE", "/v1/session", { token }).catch((error) => {
    if (error instanceof Refusal && error.status === 401) return;
    complain(`This tab is logged out, but the session may still be open: ${causeOf(error)}.`);
  });
}

/** @returns {import("./types.js").View} */
export function loginView() {
  const onsubmit = (/** @type {SubmitEvent & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const token = String(new FormData(event.currentTarget).get("token")).trim();
    event.currentTarget.reset();
    logIn("Not logged in", () => exchange(token));
  };
  const nodes = element("section", { id: "login" },
    element("h1", "Log in"),
    provider && element("button.primary", { onclick: goToProvider }, `Log in with ${new URL(provider).hostname}`),
    element("p.empty", "Open the link that ", element("code", "cofferdam serve"), " printed, or paste a token from ",
            element("code", "cofferdam token create NAME --role operator --role approver"), "."),
    element("form", { onsubmit },
      element("input", { id: "token", name: "token", type: "password", "aria-label": "Token", placeholder: "Token",
                         autocomplete: "off", required: true, autofocus: true }),
      element(provider ? "button" : "button.primary", "Log in")));
  return { title: "Log in", nodes };
}

tabs.onmessage = ({ data: offered }) => {
  if (offered === null && hasSession()) tabs.postMessage(sessionStorage.getItem("token"));
  if (offered !== null && !hasSession()) keep(offered);
};
news.addEventListener("expired", () => {
  keep(null);
  complain("Your session has ended, so this page watches nothing. Log in again.");
});
