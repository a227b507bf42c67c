// The input is a config. With a yes written into it, it has lost no character, and a second yes changes
// nothing.

#include "config/suggest/amend.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = as_text(data, size);
  const config::Amendment amendment{Json::array({Json::object({{"host", "new.test"}})}), {8080}};
  const Result<std::string> amended = config::amended_text(text, amendment);
  if (!amended) return 0;
  require(must(config::amended_text(*amended, amendment)) == *amended, "the yes is there");
  if (amended->contains(R"("host": "new.test")")) return 0;  // JSON is written anew.
  std::size_t at = 0;
  for (const char character : text) {
    at = amended->find(character, at);
    require(at++ != std::string::npos, "what the user wrote is kept");
  }
  return 0;
}

}  // namespace cofferdam::fuzz
