#include "cli/shared/backend_option.hpp"

#include "base/text/text.hpp"
#include "config/sections/sandbox_section.hpp"

namespace cofferdam::cli {

Parameter backend_parameter() {
  return {"--backend", "`native`, or `gvisor` for a second kernel", "NAME"};
}

Result<config::Config> with_backend(const Arguments& arguments, Result<config::Config> config) {
  const std::optional<std::string> name = arguments.get("--backend");
  if (!config || !name) return config;
  if (*name != "native" && *name != "gvisor")
    return bad_input("--backend takes `native` or `gvisor`, not `{}`", printable(*name, 40));
  config->document.set("sandbox", Json(config->document["sandbox"]).set("backend", *name));
  auto section = std::make_shared<config::SandboxSection>(*config->sandbox);
  section->image.gvisor = *name == "gvisor";
  config->sandbox = std::move(section);
  return config;
}

}  // namespace cofferdam::cli
