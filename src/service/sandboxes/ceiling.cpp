#include "service/sandboxes/ceiling.hpp"

#include <algorithm>
#include "base/json/fields.hpp"
#include "base/text/text.hpp"
#include "config/sections/engine_section.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/tools_section.hpp"
#include "image/store/store.hpp"
#include "policy/routes/route.hpp"
#include "prover/prover.hpp"

namespace cofferdam::service {
namespace {

std::optional<Excess> excess_over(const policy::Policy& ceiling, const policy::Policy& wanted,
                                  std::string_view what) {
  const prover::Comparison comparison = prover::compare(ceiling, wanted);
  if (comparison.verdict == prover::Verdict::narrowing) return std::nullopt;
  return Excess{
      comparison.witness
          ? fmt::format("{} would allow more than the operator's: {}", what, comparison.witness->describe())
          : fmt::format("{} could not be proven to be within the operator's: {}", what, comparison.reason),
      comparison.to_json()};
}

Result<std::optional<Excess>> excess_of_policy(const policy::Policy& ceiling, const Json& document) {
  Fields fields(document, "`policy`");
  const std::vector<Json>& rules = fields.list("rules");
  TRY(fields.finish());
  // The operator's organisation layer stays in force above the caller's rules.
  Json layered = ceiling.to_json();
  layered.set("rules", Json::array()).find("rules")->items() = rules;
  return excess_over(ceiling, TRY(policy::Policy::parse(layered)), "the policy");
}

Result<std::optional<Excess>> excess_of_routes(const std::vector<policy::Route>& ceiling, const Json& list) {
  const std::vector<policy::Route> wanted = TRY(policy::parse_routes(list));
  const policy::Policy most = TRY(policy::Policy::parse(policy::lower_routes(ceiling)));
  if (auto excess =
          excess_over(most, TRY(policy::Policy::parse(policy::lower_routes(wanted))), "the routes")) {
    return excess;
  }
  if (policy::keeps_settings(ceiling, wanted)) return std::nullopt;
  return Excess{
      "a route must keep the operator's settings: only what it allows may shrink, and its limits fall",
      prover::Comparison().to_json()};
}

}  // namespace

Result<std::optional<Excess>> find_excess(const config::Config& ceiling, const Wish& wish) {
  if (!wish.policy.is_null()) {
    if (auto excess = TRY(excess_of_policy(ceiling.tools->policy, wish.policy))) return excess;
  }
  if (wish.routes.is_null()) return std::nullopt;
  return excess_of_routes(ceiling.network->broker.routes, wish.routes);
}

Status check_image(const config::Config& ceiling, const std::string& reference, const Environment& host) {
  if (image::names_a_path(reference)) return bad_input("`image` cannot name a path of the server's");
  const std::string name = TRY(image::full_name(reference));
  const std::vector<std::string>& offered = ceiling.engine->images;
  const bool is_offered = offered.empty() ? image::Store(host).find(reference).has_value()
                                          : std::ranges::any_of(offered, [&](const std::string& pattern) {
                                              return image::matches_pattern(pattern, name);
                                            });
  if (is_offered) return {};
  return refuse("the image `{}` is not offered here; the operator can {}list it under `images` in [engine]",
                printable(reference, 200), offered.empty() ? "pull it, or " : "");
}

}  // namespace cofferdam::service
