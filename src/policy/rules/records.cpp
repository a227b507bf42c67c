#include "policy/rules/records.hpp"

#include <array>

namespace cofferdam {
namespace policy {

constexpr auto enum_names(Effect /*unused*/) {
  return std::to_array<std::string_view>({"deny", "ask", "allow"});
}

}  // namespace policy

namespace {

struct CallRecord : policy::Call {
  void fields(Shape& shape) {
    shape.field("tool", tool);
    shape.field("arguments", arguments);
  }
};

struct DecisionRecord {
  policy::Effect effect = policy::Effect::deny;
  std::optional<std::string> rule;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("decision", effect);
    shape.field("rule", rule);
    shape.field("reason", reason);
  }
};

}  // namespace

Json Coder<policy::Call>::write(const policy::Call& call, Coding /*coding*/) {
  Json json = Json::object();
  json.set("tool", call.tool).set("arguments", call.arguments);
  return json;
}

Status Coder<policy::Call>::read(const Json& json, policy::Call& call, Coding coding) {
  call = TRY(decode<CallRecord>(json, coding));
  return {};
}

Status Coder<policy::Decision>::read(const Json& json, policy::Decision& decision, Coding coding) {
  DecisionRecord record = TRY(decode<DecisionRecord>(json, coding));
  decision = {record.effect, record.rule.value_or(""), std::move(record.reason)};
  return {};
}

}  // namespace cofferdam
