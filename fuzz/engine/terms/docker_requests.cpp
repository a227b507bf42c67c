// The bodies and filters of Docker's requests. The input is also taken for an image's config.

#include <cstdlib>

#include "engine/terms/filters.hpp"
#include "engine/terms/requests.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  (void)engine::Filters::parse(text, {"name", "until"});
  const Result<Json> body = parse_json(text);
  if (!body) return 0;
  (void)engine::read_exec_request(*body);
  engine::Reading reading;
  (void)engine::read_network_request(*body, reading);
  (void)engine::read_volume_request(*body, reading);
  // What is taken must be read again after a restart.
  const auto recipe = engine::read_container_request(*body, (*body)["config"], {.drop_fields = {"config"}});
  if (recipe && !decode<engine::Recipe>(encode(*recipe))) std::abort();
  return 0;
}
