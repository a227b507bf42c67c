#include "authority/approvals/question.hpp"

#include "base/text/text.hpp"

namespace cofferdam::authority {

void Question::fields(Shape& shape) {
  shape.sparse("type", type);
  if (type == Topic::call) {
    shape.field("tool", tool);
    shape.field("arguments", arguments);
    shape.field("rule", rule);
    shape.field("reason", reason);
  } else if (type == Topic::request) {
    shape.field("method", method);
    shape.field("url", url);
    shape.field("added", change.added);
    shape.field("scopes", scopes);
  } else if (type != Topic::none) {
    shape.field("added", change.added);
    shape.field("removed", change.removed);
  }
  if (type == Topic::tool) {
    shape.field("server", server);
    shape.field("tool", tool);
  } else if (type == Topic::policy || type == Topic::routes) {
    shape.field("verdict", change.verdict);
    shape.sparse("witness", change.witness);
    shape.sparse("example", change.example);
    shape.sparse("doubt", change.doubt);
    shape.field("proposed_by", proposed_by);
    shape.field("replaces", replaces);
  }
  shape.sparse("id", id);
  shape.sparse("expires", expires);
  shape.sparse("run", run);
}

std::string headline(const Question& question) {
  if (question.type == Topic::call) return "a call of " + printable(question.tool, 200);
  if (question.type == Topic::request) return printable(question.method + " " + question.url);
  if (question.type == Topic::tool) return "a changed definition of " + printable(question.tool, 200);
  return fmt::format("{} proposed by {}", question.type == Topic::routes ? "wider routes" : "a wider policy",
                     printable(question.proposed_by, 200));
}

std::vector<std::string> describe_question(const Question& question) {
  std::vector<std::string> lines = {headline(question)};
  const auto add_text = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("  {}{}", label, printable(text)));
  };
  for (const auto& [name, value] : question.arguments.members()) {
    lines.push_back(fmt::format("  {} = {}", Json(name).dump(), value.dump()));
  }
  for (const std::string& rule : question.change.removed) add_text("- ", rule);
  for (const std::string& rule : question.change.added) add_text("+ ", rule);
  add_text("for example: ", question.change.example);
  add_text("not proven to be a narrowing: ", question.change.doubt);
  add_text("asked because: ", question.reason);
  return lines;
}

}  // namespace cofferdam::authority
