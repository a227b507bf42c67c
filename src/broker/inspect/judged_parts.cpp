#include "broker/inspect/judged_parts.hpp"

#include <algorithm>

#include "base/json/surrogates.hpp"
#include "base/text/text.hpp"
#include "broker/inspect/judge.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

Judged<std::string> decode_judged_body(secrets::Coding coding, std::string_view bytes) {
  const auto decompressor = secrets::Decompressor::make(coding);
  std::string decoded;
  for (;;) {
    const auto piece = decompressor->read(bytes);
    if (!piece || (piece->empty() && !decompressor->complete())) {
      return refused(400, "bad_body", "the body is not in the coding that it declares");
    }
    if (piece->empty()) return decoded;
    if (decoded.size() + piece->size() > limits::judged_body) return judged_body_too_large();
    decoded += *piece;
  }
}

}  // namespace

std::unexpected<Refusal> judged_body_too_large() {
  return refused(
      413, "body_too_large",
      fmt::format("a rule looks at this body, so it may be at most {}", format_size(limits::judged_body)));
}

std::size_t count_json_values(std::string_view text) {
  std::size_t count = 1;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[at] == ',' || text[at] == '[' || text[at] == '{')) {
      ++count;
    }
  }
  return count;
}

Judged<Json> read_json_body(const Request& request, std::string_view bytes,
                            std::optional<std::string>& mended) {
  const std::string type = request.headers.media_type();
  const std::string declared = lower(request.headers.get("content-type").value_or(""));
  const std::string parameters = replace_all(
      replace_all(declared.substr(std::min(declared.find(';'), declared.size())), " ", ""), "\"", "");
  if ((type != "application/json" && !type.ends_with("+json")) ||
      request.headers.count("content-type") != 1 || (!parameters.empty() && parameters != ";charset=utf-8")) {
    return refused(403, "bad_body", "a rule looks at this body, so it must be sent as application/json");
  }
  Judged<std::string> decoded;
  if (const auto coding = content_coding(request.headers).value_or(std::nullopt)) {
    decoded = decode_judged_body(*coding, bytes);
    if (!decoded) return std::unexpected(decoded.error());
    bytes = *decoded;
  }
  if (count_json_values(bytes) > limits::json_values) {
    return refused(413, "body_too_large",
                   fmt::format("the body has more than {} JSON values", limits::json_values));
  }
  mended = mend_surrogates(bytes);
  if (mended) bytes = *mended;
  auto value = parse_json(bytes, {.max_depth = 128, .refuse_case_twins = true});
  if (!value)
    return refused(403, "bad_body",
                   "a rule looks at this body, which is not strict JSON: " + value.error().message);
  return *std::move(value);
}

Judged<Json> named_values(const std::vector<std::pair<std::string, std::string>>& pairs, bool are_headers) {
  if (pairs.size() > limits::header_count) {
    return refused(403, "ambiguous_request",
                   fmt::format("the query has more than {} parameters", limits::header_count));
  }
  Json object = Json::object();
  for (const auto& [written, value] : pairs) {
    const std::string name = are_headers ? replace_all(lower(written), "_", "-") : written;
    if (object.find(name) != nullptr || !is_utf8(name) || !is_utf8(value)) {
      return refused(
          403, "ambiguous_request",
          fmt::format("a rule looks at `{}`, which is given twice or is not UTF-8", printable(name, 80)));
    }
    object.set(name, value);
  }
  return object;
}

}  // namespace cofferdam::broker
