// No document that is accepted can hide an operation that follows it.
#include "broker/inspect/graphql.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "broker/terms/limits.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam::broker;
  const std::string document(reinterpret_cast<const char*>(data), size);
  const auto fields = top_level_fields(document);
  if (!fields || fields->size() == limits::graphql_fields) return 0;
  const auto more = top_level_fields(document + "\nmutation { added }").value();
  if (!std::ranges::includes(more, *fields) ||
      std::ranges::count(more, GraphqlField{"mutation", "added"}) != 1)
    std::abort();
  return 0;
}
