#include "fleet/build_step.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include "base/console/console.hpp"
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "config/sections/engine_section.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/tools_section.hpp"
#include "fleet/hold.hpp"
#include "image/build/roles.hpp"
#include "run/session.hpp"
#include "sandbox/native/mounts.hpp"

namespace cofferdam::fleet {
namespace {

/// Returns the path at which the detached mount now shows.
Result<std::string> attach_for_step(const Fd& tree, const std::string& folder) {
  std::string path = fmt::format("{}/{}", folder, tree.get());
  struct stat status{};
  if (fstat(tree.get(), &status) != 0) return fail_errno("cannot look at a mount of the step");
  if (S_ISDIR(status.st_mode)) TRY(make_folders(path));
  TRY(sandbox::attach(tree.get(),
                      TRY(open_file(path, S_ISDIR(status.st_mode) ? O_PATH : O_RDONLY | O_CREAT)).get()));
  return path;
}

template <class Section, class Change>
void change_section(std::shared_ptr<const Section>& section, Change change) {
  Section copy = *section;
  change(copy);
  section = std::make_shared<const Section>(std::move(copy));
}

/// A step keeps the routes, the secrets, the limits and the gate. What is meant for an agent would stay in
/// the image.
void leave_out_agents_parts(config::Config& config) {
  config.engine = std::make_shared<const config::EngineSection>();
  change_section(config.network, [](config::NetworkSection& network) { network.publish.clear(); });
  change_section(config.tools, [](config::ToolsSection& tools) {
    tools.servers.clear();
    tools.claude_code_hook = false;
  });
  change_section(config.secrets, [](config::SecretsSection& secrets) {
    secrets.shared.clear();
    secrets.settings.clear();
    secrets.files.clear();
  });
}

Result<int> run_step(const image::BuildTerms& terms, const image::StepOrder& order, std::vector<Fd> given,
                     const Environment& host) {
  constexpr std::size_t streams = 3;
  if (given.size() !=
      streams + 1 +
          static_cast<std::size_t>(std::ranges::count(order.mounts, true, &image::StepMount::is_bind)))
    return fail("the step came without its descriptors");
  for (std::size_t stream = 0; stream < streams; ++stream)
    dup2(given[stream].get(), static_cast<int>(stream));
  const std::string folder = join_path(terms.scratch, random_hex(8));
  TRY(make_folders(folder));
  run::Request request = TRY(request_of(TRY(decode<Launch>(terms.launch)), host));
  config::SandboxSection section{.pass = request.config.sandbox->pass,
                                 .set = request.config.sandbox->set,
                                 .limits = request.config.sandbox->limits,
                                 .tokens = request.config.sandbox->tokens};
  for (const config::AgentFile& file : request.config.secrets->files)
    std::erase_if(section.set, [&](const auto& entry) { return entry.second == file.path; });
  for (const auto& [name, value] : order.variables) section.set[name] = value;
  section.image = {.user = order.user,
                   .workdir = order.directory,
                   .gvisor = request.config.sandbox->image.gvisor,
                   .step_root = TRY(attach_for_step(given[streams], folder)),
                   .step_layers = TRY(image::layers_of_step(terms, order.layer))};
  std::size_t next = streams + 1;
  for (const image::StepMount& mount : order.mounts) {
    const std::string source = mount.is_bind ? TRY(attach_for_step(given[next++], folder)) : "";
    section.image.mounts.push_back({.target = mount.target, .source = source, .writable = mount.writable});
  }
  given.clear();
  request.config.sandbox = std::make_shared<const config::SandboxSection>(std::move(section));
  leave_out_agents_parts(request.config);
  request.command = order.words;
  request.directory = request.name = request.snapshot = "";
  return run::run_in_foreground(std::move(request), host);
}

}  // namespace

Result<int> run_build_step(const Environment& host) {
  if (fcntl(image::build_step_descriptor, F_SETFD, FD_CLOEXEC) != 0)
    return bad_input("`build-role` is started by a build, not by hand");
  const Channel runtime{Fd(image::build_step_descriptor)};
  const image::BuildTerms terms = TRY(image::join_build());
  auto [order, given] = TRY(take<image::StepOrder>(runtime));
  const Result<int> ran = run_step(terms, order, std::move(given), host);
  if (!ran) notice(ran.error().message);
  TRY(answer(runtime, Result<image::StepEnd>(image::StepEnd{ran.value_or(run::exit_not_started)})));
  return 0;
}

}  // namespace cofferdam::fleet
