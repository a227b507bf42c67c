// The input is a tool's argument. What `url` and `beneath` allow is that place to another reader too, and
// what they do not forbid is another.

#include "base/text/path.hpp"
#include "net/sockets.hpp"
#include "policy/conditions/named_places.hpp"
#include "policy/rules/policy.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

constexpr const char* place_rules = R"({"rules": [
  {"effect": "allow", "tool": "in", "args": {"a": {"beneath": "/work"}}},
  {"effect": "allow", "tool": "at", "args": {"a": {"url": {"host": "docs.corp.test"}}}},
  {"effect": "allow", "tool": "names", "args": {"a": {"places": ["docs.corp.test"]}}},
  {"effect": "allow", "tool": "not_*"},
  {"effect": "forbid", "tool": "not_in", "args": {"a": {"beneath": "/work"}}},
  {"effect": "forbid", "tool": "not_at", "args": {"a": {"url": {"host": "docs.corp.test"}}}}]})";

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const policy::Policy rules = must(policy::Policy::parse(must(parse_json(place_rules))));
  const std::string text(as_text(data, size));
  if (!is_utf8(text)) return 0;
  const auto allows = [&](const char* tool) {
    return decide(rules, tool, Json::object({{"a", text}})).effect == policy::Effect::allow;
  };
  const bool is_in_work = text.starts_with('/') && is_within(normalise_path(text), "/work");
  const auto url = net::Url::parse(text);
  const bool is_at_docs = url && url->server.host == "docs.corp.test";
  require(!allows("in") || is_in_work, "`beneath` allows only that folder");
  require(!allows("not_in") || !is_in_work, "`beneath` forbids all of that folder");
  require(!allows("at") || !url || is_at_docs, "`url` allows only that host");
  require(!allows("not_at") || !is_at_docs, "`url` forbids all of that host");
  require(!allows("names") || !url || is_at_docs || text.contains("docs.corp.test"),
          "`places` allows no other host");
  std::ignore = policy::places_named_in(text);
  return 0;
}

}  // namespace cofferdam::fuzz
