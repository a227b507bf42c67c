// Each part of the board, from the API's data to elements. `act` holds what the buttons do.
import { badge, button, element, moment, shorten, table } from "./dom.js";

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const ownerOf = (run) => [run.owner || "local", run.name].filter(Boolean).join("/");
export const isOpen = (alert) => !alert.acknowledged;

export function verdict({ approvals, alerts, runs, denials }) {
  const open = alerts?.filter(isOpen).length;
  const live = runs?.filter((run) => run.live).length;
  const needs = [open && `${counted(open, "alert")} to acknowledge`,
                 approvals?.length && `${counted(approvals.length, "question")} to answer`].filter(Boolean);
  const figures = [["live runs", live], ["questions", approvals?.length], ["open alerts", open],
                   ["recent denials", denials?.length]].filter(([, count]) => count !== undefined);
  // A role that cannot see alerts must not be told that there are none.
  const calm = alerts ? "Nothing needs you" : approvals ? "No question waits" : runs ? "Your runs" : "Your roles show nothing here";
  return {
    state: open ? "alarm" : needs.length ? "attention" : alerts || approvals ? "pass" : "plain",
    waiting: (open ?? 0) + (approvals?.length ?? 0),
    nodes: [element("div", element("h1", needs.join(", ") || calm)),
            element("dl.figures", figures.map(([name, count]) => element("div", element("dt", name), element("dd", count))))],
  };
}

export function approvals(questions, act) {
  if (questions.length === 0) return element("p.empty", "No question waits.");
  return element("ul", questions.map((question) => {
    const approve = button("Approve", () => act.answer(question, true), true);
    // The list has just moved, and a click that was meant for another question must not land here.
    approve.disabled = true;
    setTimeout(() => { approve.disabled = false; }, 700);
    return element("li.item",
      element("div",
        badge("attention", question.type === "call" ? "call" : `${question.type} ${question.verdict}`),
        element("strong", ownerOf(question)),
        element("div.source", question.lines.map((line) => element("div", line))),
        element("small", `Run ${question.run}, open until `, moment(question.expires))),
      element("div.actions", button("Deny", () => act.answer(question, false)), approve));
  }));
}

export function alerts(all, act) {
  if (all.length === 0) return element("p.empty", "No alert has been raised.");
  const shown = [...all.filter(isOpen), ...all.filter((alert) => !isOpen(alert)).slice(0, 3)];
  return element("ul", shown.map((alert) => element("li.item",
    element("div",
      badge(isOpen(alert) && alert.cause !== "test" ? "alarm" : "plain", alert.cause), alert.summary,
      element("small", moment(alert.time), alert.run && ` in run ${alert.run}`,
              !isOpen(alert) && `, acknowledged by ${alert.acknowledged_by}`)),
    element("div.actions",
      alert.run && button("Report", () => act.report(alert.run)),
      isOpen(alert) && button("Acknowledge", () => act.acknowledge(alert), true)))));
}

function runState(run) {
  if (run.gate === false) return badge("fail", "gate refused");
  if (run.live) return badge("pass", run.gate ? "live" : "starting");
  if (run.exit_code === null) return badge("attention", "cut off");
  return badge("plain", run.exit_code === 0 ? "ended" : `exit ${run.exit_code}`);
}

export function runs(all, act) {
  if (all.length === 0) return element("p.empty", "Nothing has run yet. Try ", element("code", "cofferdam run -- true"), ".");
  const ordered = [...all.filter((run) => run.live), ...all.filter((run) => !run.live)];
  return table(["State", "Started", "Whose", "Command", ""], ordered.map((run) => [
    element("td", runState(run)),
    element("td", moment(run.started)),
    element("td.owner", ownerOf(run)),
    element("td", run.command?.length ? element("code", shorten(run.command.join(" "), 120))
                                      : element("small", run.intent === "check" ? "the gate alone" : "through the API")),
    element("td", element("div.actions", run.live && button("Stop", () => act.stop(run)),
                          button("Report", () => act.report(run.run)))),
  ]));
}

function attempted(event) {
  if (event.kind === "request") return `${event.method ?? ""} ${event.host ?? ""}${event.path ?? ""}`;
  if (event.kind === "connection") return `${event.protocol} ${event.host ?? event.address}:${event.port}`;
  if (event.kind === "dns") return `look up ${event.name} (${event.type})`;
  return `${event.tool} ${JSON.stringify(event.arguments ?? {})}`;
}

export function denials(events, act, board) {
  if (events.length === 0) return element("p.empty", "Nothing has been refused lately.");
  const owners = new Map(board.runs.map((run) => [run.run, ownerOf(run)]));
  return table(["Kind", "Time", "Whose", "Attempt and cause", ""], events.map((event) => [
    element("td", badge("refused", event.kind)),
    element("td", moment(event.time)),
    element("td.owner", owners.get(event.run) ?? event.run),
    element("td", element("code", shorten(attempted(event), 200)), event.count > 1 && element("span.times", `×${event.count}`),
            element("p.evidence", shorten(event.reason ?? "", 300))),
    element("td", element("div.actions", event.run && button("Report", () => act.report(event.run)))),
  ]));
}
