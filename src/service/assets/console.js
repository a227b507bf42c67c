// Logs in, asks the API for what the caller's roles may see, and keeps the board current.
//
// The session's token lives in sessionStorage and travels in a header. A cookie would be sent with other
// sites' requests, and to every other port of localhost.
import { element, printable } from "./dom.js";
import * as views from "./views.js";

const REFRESH_MS = 2000;
const $ = (selector) => document.querySelector(selector);
const segment = encodeURIComponent;

let session = null;  // {roles, denials, seq, drawn} while logged in.

async function call(method, path, { body, token = sessionStorage.getItem("token") } = {}) {
  const response = await fetch(path, {
    method, credentials: "omit", body: body && JSON.stringify(body), headers: { Authorization: `Bearer ${token}` },
  });
  if (response.ok) return response;
  if (response.status === 401) showLogin();
  throw new Error((await response.json()).error);
}

const get = async (path) => (await call("GET", path)).json();

function complain(error) {
  $("#problem").hidden = !error;
  $("#problem").textContent = printable(error instanceof TypeError ? "The service does not answer." : error?.message ?? "");
}

/** Wraps what a click does: its failure is shown, and the board follows at once. */
const action = (work) => async (...given) => {
  try {
    await work(...given);
    complain(null);
    await refresh();
  } catch (error) {
    complain(error);
  }
};

const act = {
  answer: action((question, approved) =>
    call("POST", `/v1/runs/${segment(question.run)}/approvals/${segment(question.id)}`, { body: { approved } })),
  acknowledge: action((alert) => call("POST", `/v1/alerts/${segment(alert.id)}/acknowledge`)),
  stop: action((run) => confirm(`Stop run ${run.run}?`) && call("POST", `/v1/runs/${segment(run.run)}/stop`)),
  report: action(async (run) => {
    const srcdoc = await (await call("GET", `/v1/runs/${segment(run)}/report?format=html`)).text();
    $("#report h2").textContent = `Run ${run}`;
    $("#report").showModal();
    $("#report iframe")?.remove();
    $("#report").append(Object.assign(element("iframe"), { sandbox: "", title: "Report", srcdoc }));
  }),
};

async function latestDenials(mine) {
  const { denials, seq } = await get(`/v1/denials?after=${mine.seq}`);
  mine.denials = [...denials.filter((event) => event.seq > mine.seq), ...mine.denials].slice(0, 200);
  mine.seq = Math.max(mine.seq, seq);
  return mine.denials;
}

async function refresh() {
  const mine = session;
  if (!mine) return;
  const may = (...roles) => roles.some((role) => mine.roles.includes(role));
  const list = async (name) => (await get(`/v1/${name}`))[name];
  const [approvals, alerts, runs, denials] = await Promise.all([
    may("approver") ? list("approvals") : undefined,
    may("operator") ? list("alerts") : undefined,
    may("operator", "user") ? list("runs") : undefined,
    may("operator") ? latestDenials(mine) : undefined,
  ]);
  if (session === mine) draw({ approvals, alerts, runs, denials });
}

function draw(board) {
  let changed = false;
  for (const [name, items] of Object.entries(board)) {
    // Drawing what has not changed would take away the focus and the selection.
    const text = JSON.stringify(items ?? null);
    if (session.drawn[name] === text) continue;
    session.drawn[name] = text;
    changed = true;
    $(`#${name}`).hidden = !items;
    if (items) $(`#${name} > div`).replaceChildren(views[name](items, act, board));
  }
  if (!changed) return;
  const { state, waiting, nodes } = views.verdict(board);
  $("#verdict").className = `is-${state}`;
  $("#verdict").replaceChildren(...nodes);
  document.title = `${waiting ? `(${waiting}) ` : ""}Cofferdam console`;
  $("#board").hidden = false;
}

function showLogin() {
  session = null;
  sessionStorage.removeItem("token");
  $("#report").close();
  $("#report iframe")?.remove();
  for (const part of document.querySelectorAll("#board > section > div")) part.replaceChildren();
  $("#board").hidden = $("#account").hidden = true;
  $("#login").hidden = false;
  $("#token").focus();
}

const logIn = action(async (token) => {
  if (token) sessionStorage.setItem("token", (await (await call("POST", "/v1/session", { token })).json()).token);
  const caller = await get("/v1/me");
  session = { roles: caller.roles, denials: [], seq: 0, drawn: {} };
  $("#who").textContent = printable(`${caller.subject ?? caller.user} (${caller.roles.join(", ")})`);
  $("#login").hidden = true;
  $("#account").hidden = false;
});

function start() {
  const link = new URLSearchParams(location.hash.slice(1)).get("login");
  history.replaceState(null, "", "/");
  if (link || sessionStorage.getItem("token")) logIn(link);
  else showLogin();
}

async function keepCurrent(failedBefore = false) {
  const error = await refresh().catch((caught) => caught);
  if (error || failedBefore) complain(error);
  setTimeout(keepCurrent, REFRESH_MS, Boolean(error));
}

$("#login form").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = $("#token").value.trim();
  $("#token").value = "";
  logIn(token);
});
$("#logout").addEventListener("click", action(() => call("DELETE", "/v1/session").finally(showLogin)));
addEventListener("hashchange", start);
start();
keepCurrent();
