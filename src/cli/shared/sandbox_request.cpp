#include "cli/shared/sandbox_request.hpp"

#include "base/text/path.hpp"
#include "cli/shared/backend_option.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "config/trust/trust.hpp"
#include "image/store/image.hpp"
#include "workspace/git/layout.hpp"

namespace cofferdam::cli {

namespace {

Status apply_image_flags(const Arguments& arguments, const Environment& host, config::Config& config) {
  config::SandboxSection section = *config.sandbox;
  if (const auto reference = arguments.get("--image"))
    section.image.image = TRY(image::settle_reference(*reference, host, host.directory));
  if (const auto user = arguments.get("--user")) section.image.user = *user;
  if (const auto folder = arguments.get("--workdir")) {
    if (!folder->starts_with('/')) return bad_input("--workdir takes an absolute path");
    section.image.workdir = normalise_path(*folder);
  }
  config.sandbox = std::make_shared<const config::SandboxSection>(std::move(section));
  return {};
}

}  // namespace

std::vector<Parameter> sandbox_parameters(std::vector<Parameter> more) {
  more.insert(
      more.begin(),
      {{"--config", "use this config, trusted as given", "FILE"},
       {"--image",
        "run in this image: a registry's name, or oci:, oci-archive: or docker-archive: and a path", "REF"},
       {"--user", "with an image: who runs the command; by default the image's user", "USER"},
       {"--workdir", "with an image: show the workspace there, and start in it", "DIR"},
       backend_parameter(),
       {"--name", "keep this sandbox's home, or its image's root, between runs", "NAME"},
       {"--from", "start with the home of a snapshot", "SNAPSHOT"},
       {"--live", "show edits at once, rather than when the run ends"}});
  return more;
}

std::string project_folder(const Environment& host) {
  return parent_path(config::find_config(host).value_or(join_path(host.directory, config::config_file_name)));
}

Result<run::Request> request_from(const Arguments& arguments, const Environment& host) {
  run::Request request{
      .config = TRY(with_backend(arguments, config::choose_config(arguments.get("--config"), host)))};
  request.command = arguments.command;
  TRY(apply_image_flags(arguments, host, request.config));
  request.directory = request.config.workspace->repository ? workspace::top_of_checkout(host.directory, host)
                                                           : host.directory;
  if (request.directory != host.directory) request.start = host.directory;
  request.project = project_folder(host);
  request.name = arguments.get("--name").value_or("");
  request.snapshot = arguments.get("--from").value_or("");
  request.task = arguments.get("--task").value_or("");
  request.review = arguments.has("--review");
  request.live = arguments.has("--live") || (request.config.sandbox->live && !request.review);
  if (request.live && request.review)
    return bad_input("--live shows edits at once and --review holds them back; choose one");
  return request;
}

}  // namespace cofferdam::cli
