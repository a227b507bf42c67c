// A target that is accepted is in its final spelling, has no way up, and is taken by a pattern made of
// itself.
#include <cstdlib>

#include "base/text/encoding.hpp"
#include "policy/routes/table.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  using namespace cofferdam::policy;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto host = Host::parse(text); host && Host::parse(host->text()).value_or(Host()) != *host)
    std::abort();

  const auto target = RequestTarget::parse(text);
  if (!target) return 0;
  const std::string spelled = target->text();
  if (RequestTarget::parse(spelled).value_or(RequestTarget()).text() != spelled) std::abort();
  if ((percent_decode(target->path).value() + '/').contains("/../")) std::abort();

  if (size > 200 || spelled.contains('*')) return 0;
  const Route route =
      parse_route(Json::object({{"host", "a.test"}, {"encoded_slashes", true}, {"allow", "GET " + spelled}}))
          .value();
  if (!RouteTable::make({route}).value().allows({Scheme::https, "a.test", 443}, "GET", spelled)) std::abort();
  return 0;
}
