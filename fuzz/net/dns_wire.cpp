// Whatever is read as a query or an answer is written and read back the same.
#include <cstdint>
#include <cstdlib>

#include "net/dns.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::net;
  const std::string_view message(reinterpret_cast<const char*>(data), size);
  if (const auto question = parse_dns_query(message)) {
    if (parse_dns_query(make_dns_query(*question).value()).value() != *question) std::abort();
  }
  if (const auto answer = parse_dns_answer(message)) {
    const auto again = parse_dns_answer(make_dns_answer(*answer).value()).value();
    if (again.question != answer->question || again.records != answer->records) std::abort();
  }
  return 0;
}
