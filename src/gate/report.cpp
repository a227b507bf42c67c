#include "gate/report.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::gate {

std::string_view name_of(Outcome outcome) {
  constexpr std::string_view names[] = {"pass", "fail", "unknown", "not_checked"};
  return names[static_cast<int>(outcome)];
}

void Report::add(std::string id, Outcome result, std::string evidence) {
  probes.push_back({std::move(id), result, std::move(evidence)});
}

void Report::warn_once(std::string text, Once once) {
  told_once.emplace(text, once);
  warnings.push_back(std::move(text));
}

void Report::add_setup_failure(const Error& error) {
  add("setup", error.fault == Fault::refused ? Outcome::fail : Outcome::unknown, error.message);
}

Outcome Report::verdict() const {
  if (std::ranges::count(probes, Outcome::fail, &Probe::result) > 0) return Outcome::fail;
  if (std::ranges::count(probes, Outcome::unknown, &Probe::result) > 0) return Outcome::unknown;
  const auto proves_network = [](const Probe& probe) {
    return probe.id.starts_with("network.") && probe.result == Outcome::pass;
  };
  return std::ranges::any_of(probes, proves_network) ? Outcome::pass : Outcome::unknown;
}

Json Report::to_json() const {
  Json list = Json::array();
  for (const Probe& probe : probes) {
    list.push(
        Json::object({{"id", probe.id}, {"result", name_of(probe.result)}, {"evidence", probe.evidence}}));
  }
  return Json::object({{"ok", ok()},
                       {"fingerprint", fingerprint},
                       {"components", encode(components)},
                       {"probes", list},
                       {"remarks", remarks},
                       {"warnings", warnings}});
}

std::string Report::summary() const {
  if (ok()) {
    const auto passed = static_cast<std::size_t>(std::ranges::count(probes, Outcome::pass, &Probe::result));
    std::vector<std::string> clauses = {"gate passed: " + counted(passed, "probe")};
    clauses.insert(clauses.end(), remarks.begin(), remarks.end());
    std::vector<std::string> unchecked;
    for (const Probe& probe : probes) {
      if (probe.result == Outcome::not_checked) unchecked.push_back(probe.id);
    }
    if (!unchecked.empty()) clauses.push_back("not checked: " + join(unchecked, ", "));
    return printable(join(clauses, "; "));
  }
  std::string text = verdict() == Outcome::fail ? "gate failed" : "gate has no answer";
  for (const Probe& probe : probes) {
    if (probe.result != Outcome::fail && probe.result != Outcome::unknown) continue;
    text += fmt::format("\n  {} {}: {}", name_of(probe.result), printable(probe.id),
                        replace_all(printable_lines(probe.evidence), "\n", "\n    "));
  }
  return text;
}

std::string Report::table() const {
  std::size_t width = 0;
  for (const Probe& probe : probes) width = std::max(width, std::min<std::size_t>(probe.id.size(), 32));
  std::vector<std::string> lines;
  lines.reserve(probes.size());
  for (const Probe& probe : probes) {
    lines.push_back(fmt::format("{:<11}  {:<{}}  {}", name_of(probe.result), printable(probe.id), width,
                                replace_all(printable_lines(probe.evidence), "\n", "\n    ")));
  }
  return join(lines, "\n");
}

}  // namespace cofferdam::gate
