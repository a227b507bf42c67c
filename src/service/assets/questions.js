// How a question is shown. None of it is cut, since what is approved is what was shown.
import { actions } from "./actions.js";
import { request } from "./api.js";
import { caller } from "./caller.js";
import { element } from "./dom.js";
import { runLink, whose } from "./runs.js";
import { badge, moment } from "./widgets.js";

/** @typedef {import("./types.js").Question} Question */

/** A yes to a request waits for the checks of its route. */
const ANSWER_PATIENCE_MS = 70000;

/** @type {Record<string, [label: string, done: string]>} */
const SCOPES = {
  once: ["Allow once", "Allowed once"],
  run: ["Allow for this run", "Allowed for this run"],
  always: ["Always allow", "Allowed, and saved in the config"],
};

/** @param {string[]} lines */
const linesOf = (lines) => element("div.source", lines.map((line) => element("div", line)));

/** @param {Question} question */
function choicesFor(question) {
  const path = `/v1/runs/${encodeURIComponent(question.run)}/approvals/${encodeURIComponent(question.id)}`;
  /** @type {(body: object, done: string) => () => Promise<string>} */
  const answer = (body, done) => () => request("POST", path, { body, patience: ANSWER_PATIENCE_MS }).then(() => done);
  const no = { label: "Deny", work: answer({ approved: false }, "Denied"), failure: "Your no was not taken" };
  if (question.owner === caller()?.user) return [no];
  const failure = "Not approved";
  if (!question.scopes) return [no, { label: "Approve", work: answer({ approved: true }, "Approved"), failure, primary: true }];
  return [no, ...question.scopes.map((scope, index) => (
    { label: SCOPES[scope][0], work: answer({ approved: true, scope }, SCOPES[scope][1]), failure, primary: index === 0 }))];
}

/** @param {Question[]} questions */
export function questionList(questions) {
  const ordered = questions.toSorted((a, b) => (a.expires + a.id).localeCompare(b.expires + b.id));
  return element("ul", ordered.map((question) => element("li.item", { "data-key": question.id },
    element("div",
      element("p", badge("attention", [question.type, question.verdict].join(" ").trim()), " ", element("strong", whose(question))),
      linesOf(question.lines),
      element("small", "Run ", runLink(question.run), ", open until ", moment(question.expires),
              question.owner === caller()?.user && ". It is your own, so another approver must say yes.")),
    actions(`question ${question.id}`, question, choicesFor(question)))));
}

/** @param {import("./types.js").PastQuestion[]} questions */
export function pastQuestionList(questions) {
  return element("ul", questions.map((question) => element("li.item", { "data-key": question.run + question.id },
    element("div",
      element("p", badge(question.outcome === "approved" ? "pass" : "attention", question.outcome), " ",
              element("strong", whose(question)), ` ${question.answer}`),
      linesOf(question.lines),
      element("small", moment(question.time), " in run ", runLink(question.run))))));
}
