#include "config/sections/engine_section.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "config/path_lists.hpp"

namespace cofferdam::config {

std::string capability_name(std::string_view written) {
  std::string name(written);
  for (char& letter : name) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return name.starts_with("CAP_") ? name.substr(4) : name;
}

Result<EngineSection> read_engine_section(Fields& top, Origin& /*origin*/) {
  Fields fields(top.value("engine"), "[engine]");
  EngineSection section;
  section.inside = fields.flag("inside").value_or(false);
  for (const std::string& written : fields.texts("drop_capabilities")) {
    std::string name = capability_name(written);
    if (name.empty() || name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != std::string::npos) {
      fields.reject("drop_capabilities",
                    fmt::format(R"(takes names such as "SYS_ADMIN", not "{}")", printable(written, 80)));
    }
    section.drop_capabilities.push_back(std::move(name));
  }
  section.drop_fields = fields.texts("drop_fields");
  section.images = read_paths(fields, "images");
  for (const std::string& pattern : section.images) {
    // What a sandbox writes in place of a `*` reaches the registry, so it must not choose the registry too.
    const std::string_view first = split(pattern, '/').front();
    if (pattern.contains('/') ? first.contains('*') : split(first, ':').front().contains('*')) {
      fields.reject("images", R"(takes names such as "postgres:*" or "registry.corp.test/tools/*", )"
                              "with no `*` in their first part");
    }
  }
  section.containers = static_cast<std::uint32_t>(fields.integer("containers", 1, 4096).value_or(0));
  TRY(fields.finish());
  return section;
}

}  // namespace cofferdam::config
