#include "gate/formats.hpp"

#include <algorithm>

#include "base/os/environment.hpp"
#include "base/text/text.hpp"

namespace cofferdam::gate {
namespace {

/// XML has no way to write these two, which are not hidden characters either.
std::string xml_text(std::string_view text) {
  return replace_all(replace_all(html_escape(text), "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

std::string junit_case(const Probe& probe) {
  const char* element = probe.result == Outcome::fail      ? "failure"
                        : probe.result == Outcome::unknown ? "error"
                                                           : "skipped";
  std::string body = probe.result == Outcome::pass
                         ? fmt::format("<system-out>{}</system-out>", xml_text(probe.evidence))
                         : fmt::format("<{} message=\"{}\"/>", element, xml_text(probe.evidence));
  return fmt::format("    <testcase classname=\"cofferdam.{}\" name=\"{}\">{}</testcase>\n",
                     xml_text(probe.id.substr(0, probe.id.find('.'))), xml_text(probe.id), body);
}

// SARIF allows a level only on the kind "fail", and viewers hide the other kinds. So `unknown` is a failure
// too.
Json sarif_result(const Probe& probe) {
  const bool stops = probe.result == Outcome::fail || probe.result == Outcome::unknown;
  const char* kind = stops ? "fail" : probe.result == Outcome::pass ? "pass" : "notApplicable";
  const char* level = !stops ? "none" : probe.result == Outcome::fail ? "error" : "warning";
  // Code scanning services insist on a file for each result.
  Json location = Json::object(
      {{"physicalLocation", Json::object({{"artifactLocation", Json::object({{"uri", "sandbox"}})}})},
       {"logicalLocations", Json::array({Json::object({{"fullyQualifiedName", probe.id}})})}});
  return Json::object({{"ruleId", probe.id},
                       {"kind", kind},
                       {"level", level},
                       {"message", Json::object({{"text", probe.evidence}})},
                       {"locations", Json::array({location})},
                       {"properties", Json::object({{"result", name_of(probe.result)}})}});
}

}  // namespace

std::string report_as_junit(const Report& report) {
  auto count = [&](Outcome outcome) {
    return std::count_if(report.probes.begin(), report.probes.end(),
                         [&](const Probe& probe) { return probe.result == outcome; });
  };
  const std::string totals = fmt::format(
      R"(name="cofferdam" tests="{}" failures="{}" errors="{}" skipped="{}")", report.probes.size(),
      count(Outcome::fail), count(Outcome::unknown), count(Outcome::not_checked));
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n", totals);
  for (const Probe& probe : report.probes) xml += junit_case(probe);
  if (!report.warnings.empty())
    xml += "    <system-err>" + xml_text(join(report.warnings, "; ")) + "</system-err>\n";
  return xml + "  </testsuite>\n</testsuites>";
}

Json report_as_sarif(const Report& report) {
  Json rules = Json::array();
  Json results = Json::array();
  for (const Probe& probe : report.probes) {
    Json rule = Json::object({{"id", probe.id}});
    if (std::find(rules.items().begin(), rules.items().end(), rule) == rules.items().end()) rules.push(rule);
    results.push(sarif_result(probe));
  }
  Json driver = Json::object({{"name", "cofferdam"}, {"version", version()}, {"rules", rules}});
  Json run = Json::object({{"tool", Json::object({{"driver", driver}})},
                           {"results", results},
                           {"properties", Json::object({{"ok", report.ok()},
                                                        {"fingerprint", report.fingerprint},
                                                        {"warnings", report.warnings}})}});
  return Json::object({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                       {"version", "2.1.0"},
                       {"runs", Json::array({run})}});
}

}  // namespace cofferdam::gate
