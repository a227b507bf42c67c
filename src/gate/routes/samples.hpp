// What routes grant, read straight from their patterns. This deliberately does not ask the policy evaluator:
// the gate compares the broker with a second opinion, so that a fault in lowering or matching shows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gate/routes/request.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::gate {

/// What stands in for a wildcard in a sample.
inline constexpr std::string_view sample_word = "cofferdam-probe";

struct RouteSample {
  RawRequest request;
  bool certain = false;  ///< No condition on query, headers or body, and no `deny`, could refuse it.
  bool deep = false;     ///< Its pattern takes any path under some prefix.
};

/// One host that `route` serves, and every route that has a say there.
class RouteSite {
 public:
  /// The routes must outlive this.
  RouteSite(const policy::Route& route, const std::vector<policy::Route>& all);

  [[nodiscard]] const std::string& host() const { return host_; }
  /// The value of a Host header.
  [[nodiscard]] std::string authority() const;
  /// "api.corp.test", with the scheme and port where they are not HTTPS and 443.
  [[nodiscard]] std::string label() const;

  /// A request for each grant of the route itself; the certain ones first, and of those the reading ones.
  [[nodiscard]] std::vector<RouteSample> allowed() const;
  /// A request for each `deny` that has no condition.
  [[nodiscard]] std::vector<RawRequest> denied() const;
  /// False only if no route could allow it, whatever its query, headers and body.
  [[nodiscard]] bool might_allow(std::string_view method, std::string_view path) const;

 private:
  [[nodiscard]] RawRequest sample_of(const policy::RequestPattern& pattern) const;
  [[nodiscard]] bool might_forbid(const RawRequest& request) const;

  const policy::Route* route_;
  std::string host_;
  std::vector<const policy::Route*> covering_;
};

/// `*` stays within a segment, and `**` crosses segments.
bool path_matches(std::string_view pattern, std::string_view path);

/// How data can leave by this route, in a few words; empty if it only reads chosen paths.
std::string way_out_of(const policy::Route& route);

}  // namespace cofferdam::gate
