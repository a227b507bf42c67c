#include "secrets/detect/detect.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/json/record.hpp"
#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {
namespace {

rules::Hits find_hits(std::string_view text, FileRole role) {
  // From the most exact kind to the least: of two hits with one value, the first names it.
  rules::Hits hits;
  rules::find_tokens(text, role, hits);
  rules::find_private_keys(text, role, hits);
  rules::find_url_passwords(text, role, hits);
  rules::find_fields(text, role, hits);
  return hits;
}

std::vector<Detection> to_detections(rules::Hits hits, std::string_view text, std::string_view path) {
  std::ranges::stable_sort(hits, {}, &rules::Hit::offset);
  std::vector<Detection> detections;
  std::map<std::string, std::size_t> on_this_line;
  std::size_t line = 1;
  std::size_t counted_to = 0;
  for (rules::Hit& hit : hits) {
    if (is_placeholder(hit.value)) continue;
    const auto breaks = std::ranges::count(text.substr(counted_to, hit.offset - counted_to), '\n');
    counted_to = hit.offset;
    line += static_cast<std::size_t>(breaks);
    if (breaks > 0) on_this_line.clear();
    std::string print = fingerprint(hit.value);
    const auto [earlier, is_new] = on_this_line.emplace(print, detections.size());
    if (!is_new) {
      detections[earlier->second].finding.encoded |= hit.encoded;
      continue;
    }
    detections.push_back(
        {{std::string(path), line, std::string(hit.kind), std::move(print), hit.expires, hit.encoded},
         std::move(hit.value)});
  }
  return detections;
}

std::string_view name_of_sample(Sample sample) {
  if (sample == Sample::package) return "package";
  return sample == Sample::copy ? "build" : "tests or docs";
}

}  // namespace

std::size_t rules::find_text(std::string_view text, std::string_view wanted, std::size_t from) {
  if (from >= text.size()) return std::string_view::npos;
  const void* found = memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  if (found == nullptr) return std::string_view::npos;
  return static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

void Finding::fields(Shape& shape) {
  shape.field("line", line);
  shape.field("kind", kind);
  shape.field("fingerprint", fingerprint);
  shape.field("expires", expires);
  shape.sparse("encoded", encoded);
}

void Detection::fields(Shape& shape) {
  finding.fields(shape);
  shape.sparse("value", value);
}

std::string Finding::place() const {
  return line == 0 ? printable(path) : fmt::format("{}:{}", printable(path), line);
}

std::string Finding::describe(Time at) const {
  std::string text = fmt::format("{}: {} {}", place(), kind, fingerprint);
  if (expires) text += fmt::format(" ({} {})", *expires < at ? "expired" : "expires", format_time(*expires));
  if (sample == Sample::untracked) text += " (git does not have it, so it is no sample)";
  if (is_sample()) text += fmt::format(" (sample: {})", name_of_sample(sample));
  return text;
}

Json Finding::to_json() const {
  Json json = Json::object({{"path", path}, {"line", line}, {"kind", kind}, {"fingerprint", fingerprint}});
  if (expires) json.set("expires", format_time(*expires));
  if (is_sample()) json.set("sample", true).set("sample_of", name_of_sample(sample));
  return json;
}

std::vector<Detection> detect(std::string_view text, std::string_view path) {
  return to_detections(find_hits(text, role_of(path)), text, path);
}

std::vector<Detection> detect(std::string_view text, FileRole role) {
  return to_detections(find_hits(text, role), text, "");
}

std::vector<Detection> detect_variable(std::string_view name, std::string_view value) {
  rules::Hits hits;
  rules::find_tokens(value, FileRole::settings, hits);
  rules::find_private_keys(value, FileRole::settings, hits);
  rules::find_url_passwords(value, FileRole::settings, hits);
  if (hits.empty() && rules::is_named_secret(rules::naming_of(name), value)) {
    hits.push_back({0, "named-secret", std::string(value), std::nullopt});
  }
  std::vector<Detection> detections = to_detections(std::move(hits), value, "$" + std::string(name));
  for (Detection& detection : detections) detection.finding.line = 0;
  return detections;
}

}  // namespace cofferdam::secrets
