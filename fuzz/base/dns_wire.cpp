// Whatever is read as a query or an answer is written and read back the same.
#include <cstdint>
#include <cstdlib>

#include "base/dns.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view message(reinterpret_cast<const char*>(data), size);
  if (const auto question = cofferdam::parse_dns_query(message)) {
    if (cofferdam::parse_dns_query(cofferdam::make_dns_query(*question).value()).value() != *question)
      std::abort();
  }
  if (const auto answer = cofferdam::parse_dns_answer(message)) {
    const auto again = cofferdam::parse_dns_answer(cofferdam::make_dns_answer(*answer).value()).value();
    if (again.question != answer->question || again.records != answer->records) std::abort();
  }
  return 0;
}
