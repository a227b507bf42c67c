// The detectors on any text, under the rules of each kind of file.
#include "secrets/detect/detect.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "secrets/scan/cache.hpp"
#include "secrets/secret.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace secrets = cofferdam::secrets;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto lines = static_cast<std::size_t>(std::ranges::count(text, '\n')) + 1;
  for (const char* path :
       {"a.txt", "node_modules/a.js", ".env", ".git/config", ".npmrc", ".netrc", ".pgpass"}) {
    std::size_t previous = 1;
    for (const secrets::Detection& detection : secrets::detect(text, path)) {
      const secrets::Finding& finding = detection.finding;
      if (finding.line < previous || finding.line > lines || detection.value.empty()) std::abort();
      if (finding.fingerprint != secrets::fingerprint(detection.value)) std::abort();
      previous = finding.line;
    }
  }
  secrets::detect_variable("A_TOKEN", text);
  secrets::ScanCache::parse(text, "terms");

  // Nothing that stands before a token can hide it.
  const std::string token = std::string("ghp_") + "Zq3vK8mW1xTb7NcR5yHd2LfG9sJp4AeU6iVo";
  const auto found = secrets::detect(std::string(text) + "\n" + token);
  if (std::ranges::count(found, token, &secrets::Detection::value) == 0) std::abort();
  return 0;
}
