// An import either fails with a message or gives a document that survives being written as TOML.
#include <cstdint>
#include <cstdlib>

#include "base/json/document.hpp"
#include "config/init/import.hpp"
#include "config/toml_text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const auto settings = parse_json({reinterpret_cast<const char*>(data), size});
  if (!settings) return 0;
  const auto imported =
      config::import_settings(*settings, {.home = "/made-up/home", .directory = "/made-up/project"});
  if (!imported) return 0;
  const auto again = parse_toml(config::toml_table("", imported->document));
  if (!again || *again != imported->document) std::abort();
  return 0;
}
