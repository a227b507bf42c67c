// The input is a request that was refused, or a person's words. A route that is offered for a request loads
// and allows it.

#include "config/suggest/request_route.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const config::Config config =
      must(config::read_config(Json::object(), "/made-up/project", {.home = "/made-up/home"}));
  const std::string_view text = as_text(data, size);
  if (const Result<Json> route = config::route_for_words(text, config)) must(policy::parse_route(*route));

  const auto request = decode<events::Request>(parse_json(text).value_or(Json()));
  // The broker records only what it has normalised.
  if (!request || !request->call.is_null() || !request->calls.is_null() || request->port < 1 ||
      request->port > 0xffff || !policy::is_method(request->method))
    return 0;
  if (const auto host = policy::Host::parse(request->host); host && host->text() != request->host) return 0;
  const config::Refusal refusal = config::refusal_of(*request, config);
  require(printable(refusal.what) == refusal.what && printable(refusal.why_not) == refusal.why_not,
          "it is safe to print");
  if (refusal.route.is_null()) return 0;
  require(refusal.is_allowed_by(must(policy::RouteTable::make({must(policy::parse_route(refusal.route))}))),
          "the route allows what it is offered for");
  return 0;
}

}  // namespace cofferdam::fuzz
