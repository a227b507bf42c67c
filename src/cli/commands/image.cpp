#include <unistd.h>
#include "base/console/console.hpp"
#include "base/os/fd.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/backend_option.hpp"
#include "config/trust/trust.hpp"
#include "fleet/sharing.hpp"
#include "image/build/build.hpp"

namespace cofferdam::cli {
namespace {

Status show_progress(std::string_view lines) {
  return write_all(STDERR_FILENO, printable_lines(replace_all(lines, "\r\n", "\n")));
}

Json image_as_json(const image::Image& image) {
  return Json::object({{"id", image.id},
                       {"names", image.names},
                       {"layers", image.layers.size()},
                       {"bytes", image.size},
                       {"added", format_time(image.added)}});
}

int print_image(const Arguments& arguments, const image::Image& image) {
  arguments.has("--json") ? print_json(image_as_json(image)) : print_line(image.id);
  return exit_yes;
}

Result<Variables> read_pairs(const Arguments& arguments, std::string_view flag) {
  Variables pairs;
  for (const std::string& pair : arguments.all(flag)) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) return bad_input("{} takes NAME=VALUE", flag);
    pairs[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return pairs;
}

Result<int> pull_image(const Arguments& arguments, const Environment& host) {
  const image::Store store(host);
  const std::optional<std::string> name = arguments.get("--tag");
  if (name) TRY(image::full_name(*name));
  const image::Image image = TRY(store.pull(*arguments.get("REF"), {show_progress}));
  return print_image(arguments, name ? TRY(store.tag(image.id, *name)) : image);
}

Result<int> build_image(const Arguments& arguments, const Environment& host) {
  const config::Config config =
      TRY(with_backend(arguments, config::choose_config(arguments.get("--config"), host)));
  const std::optional<std::string> file = arguments.get("--file");
  const image::BuildOptions options{
      .context = host.resolve(arguments.get("FOLDER").value_or("."), host.directory),
      .file = file ? host.resolve(*file, host.directory) : "",
      .arguments = TRY(read_pairs(arguments, "--build-arg")),
      .labels = TRY(read_pairs(arguments, "--label")),
      .target = arguments.get("--target").value_or(""),
      .names = arguments.all("--tag"),
      .use_cache = !arguments.has("--no-cache"),
      .pull = arguments.has("--pull"),
      .launch = encode(TRY(fleet::launch_of(config, "build", "build", host))),
      .progress = show_progress};
  return print_image(arguments, TRY(image::build(image::Store(host), options)));
}

Result<int> list_images(const Arguments& arguments, const Environment& host) {
  const std::vector<image::Image> images = TRY(image::Store(host).list());
  if (images.empty()) notice("there are no images; `cofferdam image pull REF` fetches one");
  for (const image::Image& image : images) {
    std::vector<std::string> names;
    names.reserve(image.names.size());
    for (const std::string& name : image.names) names.push_back(image::short_name(name));
    arguments.has("--json")
        ? print_json(image_as_json(image))
        : print_line(fmt::format("{}  {:>9}  added {}  {}", image::digits_of(image.id).substr(0, 12),
                                 format_size(image.size), format_time(image.added).substr(0, 16),
                                 names.empty() ? "(no name)" : join(names, ", ")));
  }
  return exit_yes;
}

Result<int> delete_images(const Arguments& arguments, const Environment& host) {
  for (const std::string& reference : arguments.all("IMAGE")) {
    const image::Store::Removed removed = TRY(image::Store(host).remove(reference));
    if (arguments.has("--json")) {
      print_json(
          Json::object({{"id", removed.id.empty() ? Json() : Json(removed.id)}, {"names", removed.names}}));
      continue;
    }
    for (const std::string& name : removed.names) print_line("removed the name " + image::short_name(name));
    if (!removed.id.empty()) print_line("deleted " + removed.id);
  }
  return exit_yes;
}

Result<int> prune_images(const Arguments& /*arguments*/, const Environment& host) {
  TRY(image::clear_build_cache(host));
  return exit_yes;
}

}  // namespace

Command image_command() {
  const Parameter json{"--json", "describe each image in a line of JSON"};
  return {
      .name = "image",
      .summary = "Fetch, build and manage the images that runs can use",
      .example = "cofferdam image pull debian:12",
      .subcommands = {
          {.name = "pull",
           .summary = "Fetch an image with skopeo, and print its id",
           .example = "cofferdam image pull debian:12",
           .parameters = {{"REF", "a registry's name, or oci:, oci-archive: or docker-archive: and a path",
                           "", Arity::required},
                          {"--tag", "give it this name too", "NAME"},
                          json},
           .action = pull_image},
          {.name = "build",
           .summary = "Build an image from a Dockerfile, with each step gated, and print its id",
           .example = "cofferdam image build --tag task .",
           .parameters = {{"FOLDER", "the build's context; by default this folder"},
                          {"--tag", "give it this name", "NAME", Arity::any},
                          {"--file", "the Dockerfile, if it is not the context's own", "FILE"},
                          {"--build-arg", "set an ARG", "NAME=VALUE", Arity::any},
                          {"--label", "add a label", "NAME=VALUE", Arity::any},
                          {"--target", "stop at this stage", "STAGE"},
                          {"--no-cache", "run every step again"},
                          {"--pull", "ask the registry for each base, even if it is stored"},
                          {"--config", "the config whose routes, secrets and limits the steps get", "FILE"},
                          backend_parameter(),
                          json},
           .action = build_image},
          {.name = "list",
           .summary = "List the images, newest first",
           .example = "cofferdam image list --json",
           .parameters = {json},
           .action = list_images},
          {.name = "delete",
           .summary = "Take a name off an image, which goes with its last one",
           .example = "cofferdam image delete debian:12",
           .parameters = {{"IMAGE", "a name, an id, or 12 digits of its start", "", Arity::some}, json},
           .action = delete_images},
          {.name = "prune",
           .summary = "Forget the steps that builds have cached",
           .example = "cofferdam image prune",
           .action = prune_images},
      }};
}

}  // namespace cofferdam::cli
