// Calls and decisions as fields of declared messages.
#pragma once

#include "base/json/record.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam {

/// `{tool, arguments}`.
template <>
struct Coder<policy::Call> {
  static std::string_view name() { return "call"; }
  static Json write(const policy::Call& call, Coding coding);
  static Status read(const Json& json, policy::Call& call, Coding coding);
};

/// As `Decision::to_json`, so without the counters.
template <>
struct Coder<policy::Decision> {
  static std::string_view name() { return "decision"; }
  static Json write(const policy::Decision& decision, Coding /*coding*/) { return decision.to_json(); }
  static Status read(const Json& json, policy::Decision& decision, Coding coding);
};

}  // namespace cofferdam
