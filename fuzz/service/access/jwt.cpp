// The input is a token, a newline and a key set. No token is believed without a key.
#include "service/access/jwt.hpp"

#include <algorithm>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t end = std::min(input.find('\n'), input.size());
  const auto keys = service::read_signing_keys(parse_json(input.substr(end)).value_or(Json())).value();
  const auto token = service::Jwt::parse(input.substr(0, end));
  if (!token) return 0;
  if (token->is_signed_by(keys) && (keys.empty() || token->signature.empty())) std::abort();
  const Time at = from_millis(1'000'000);
  if (const auto expiry = token->check_claims("i", "a", at); expiry && *expiry <= at) std::abort();
  return 0;
}
