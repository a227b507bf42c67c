#include "run/machine/setup.hpp"

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "gate/notes/programs.hpp"
#include "storage/tree.hpp"

namespace cofferdam::run {
namespace {

/// A path with a blank in it, such as "{sandbox}", names another place in each run.
std::vector<std::string> common_paths(const Json& document, std::string_view key) {
  std::vector<std::string> paths = document["files"][key].texts();
  std::erase_if(paths, [](const std::string& path) { return path.contains('{'); });
  return paths;
}

}  // namespace

gate::Setup observe_setup(const config::Config& config, const Json& document, const std::string& image,
                          const Environment& host) {
  const std::string label = config.gate->label + " " + host.get("COFFERDAM_LABEL").value_or("");
  gate::Setup setup = gate::Setup::of_this_machine(std::string(trim(label)));
  if (const auto runsc = config.sandbox->image.gvisor ? host.find_program("runsc") : std::nullopt) {
    const storage::Node program =
        storage::Node::from(status_of(real_path(*runsc).value_or(*runsc)).value_or((struct stat){}));
    setup.set("second kernel", fmt::format("{} of {} bytes, from {}", printable(*runsc), program.size,
                                           format_time(from_millis(program.modified / 1'000'000))));
  }
  setup.add_config(document, config.referenced, config.folder);
  for (const char* key : {"read", "write"}) {
    for (const std::string& written : common_paths(document, key)) {
      const std::string path = host.resolve(written, config.folder);
      const std::string real = real_path(path).value_or("nothing");
      if (real != path) setup.set("path " + printable(written), "leads to " + printable(real));
    }
  }
  if (!image.empty()) {
    setup.set(image_component, image);
    return setup;
  }
  std::vector<std::string> programs;
  for (const std::string& written : common_paths(document, "programs")) {
    const std::optional<std::string> path =
        written.contains('/') ? host.resolve(written, config.folder) : host.find_program(written);
    if (path) programs.push_back(*path);
  }
  gate::add_programs(setup, programs, host.state);
  return setup;
}

}  // namespace cofferdam::run
