// The prover's answers, as JSON and in words.
#include "base/text/text.hpp"
#include "prover/prover.hpp"

namespace cofferdam::prover {
namespace {

Json json_list_of(const std::vector<Json>& values) {
  Json list = Json::array();
  list.items() = values;
  return list;
}

std::string call_in_words(const policy::Call& call) {
  return printable(call.tool, 200) + " " + printable(call.arguments.dump(), 2000);
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  if (verdict == Verdict::narrowing) return "narrowing";
  return verdict == Verdict::expansion ? "expansion" : "unknown";
}

Json Witness::to_json() const {
  Json object = call.to_json().set("old", policy::name_of(before)).set("new", policy::name_of(after));
  if (!tainted) object.set("tainted", false);
  if (!from_task.empty()) object.set("from_task", json_list_of(from_task));
  if (!from_results.empty()) object.set("from_results", json_list_of(from_results));
  Json repeats;
  for (const Repeat& repeat : earlier) repeats.push(repeat.call.to_json().set("times", repeat.times));
  if (!earlier.empty()) object.set("after", std::move(repeats));
  return object;
}

std::string Witness::describe() const {
  std::string text =
      fmt::format("{}: was {}, now {}", call_in_words(call), policy::name_of(before), policy::name_of(after));
  if (!tainted) text += ", in an untainted run";
  if (!from_task.empty()) text += ", if the task names " + printable(json_list_of(from_task).dump(), 400);
  if (!from_results.empty())
    text += ", if a trusted result holds " + printable(json_list_of(from_results).dump(), 400);
  for (const Repeat& repeat : earlier) {
    text += fmt::format(", after {} of {}", counted(repeat.times, "call"), call_in_words(repeat.call));
  }
  return text;
}

Json Comparison::to_json() const {
  Json object =
      Json::object({{"verdict", name_of(verdict)}, {"witness", witness ? witness->to_json() : Json()}});
  if (!reason.empty()) object.set("reason", reason);
  return object;
}

}  // namespace cofferdam::prover
