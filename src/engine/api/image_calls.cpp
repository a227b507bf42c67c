// Images: listing, pulling, building and moving them.
#include <fcntl.h>
#include <algorithm>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "config/sections/sandbox_section.hpp"
#include "engine/api/build_context.hpp"
#include "engine/api/call.hpp"
#include "engine/api/router.hpp"
#include "engine/objects/launch.hpp"
#include "fleet/tar.hpp"
#include "image/build/build.hpp"
#include "image/kept.hpp"
#include "storage/record.hpp"

namespace cofferdam::engine {
namespace {

/// Docker's stream of JSON messages. It begins with the first, so an earlier error has a status of its own.
class Messages {
 public:
  explicit Messages(const Call& call) : call_(call) {}

  Status send(const Json& message) {
    if (!std::exchange(has_begun_, true)) TRY(call_.begin("application/json"));
    if (call_.responder.gone()) return fail("the client has gone");
    return call_.responder.write(message.dump() + "\r\n");
  }

  Status print(std::string_view text) { return send(Json::object({{"stream", text}})); }
  image::Progress progress() {
    return [this](std::string_view text) { return print(text); };
  }

  Status conclude(const Status& outcome) {
    if (outcome || !has_begun_) return outcome;
    const std::string& message = outcome.error().message;
    if (message.contains("Cofferdam refuses"))
      record_refusal(call_.engine.setting, call_.request, refuse("{}", message).error());
    return send(Json::object({{"errorDetail", Json::object({{"message", message}})}, {"error", message}}));
  }

 private:
  const Call& call_;
  bool has_begun_ = false;
};

Variables labels_of_image(const image::Image& image) {
  Variables labels;
  for (const auto& [name, value] : image.config["config"]["Labels"].members()) labels[name] = value.text();
  return labels;
}

std::vector<std::string> names_of_image(const image::Image& image, bool by_digest) {
  std::vector<std::string> names;
  for (const std::string& name : image.names) {
    if (name.contains('@') == by_digest) names.push_back(image::short_name(name));
  }
  return names;
}

Time birth_of(const Json& record, Time otherwise) {
  return parse_time(record["created"].text()).value_or(otherwise);
}

/// `repository` may hold a tag already.
std::string with_tag(const std::string& repository, const std::string& tag) {
  if (tag.empty() || repository.contains('@')) return repository;
  const std::size_t colon = file_name(repository).contains(':') ? repository.rfind(':') : repository.size();
  return repository.substr(0, colon) + (tag.contains(':') ? "@" : ":") + tag;
}

void announce_image(const Call& call, const char* action, const std::string& id, const std::string& name) {
  call.engine.feed.add({"image", action, id, {{"name", name}}});
}

Status list_images(Call& call) {
  const Filters filters = TRY(call.filters({"reference", "dangling", "until"}));
  Json listed = Json::array();
  for (const image::Image& image : TRY(call.engine.images.list())) {
    std::vector<std::string> tags = names_of_image(image, false);
    const bool is_dangling = tags.empty();
    std::erase_if(tags, [&](const std::string& tag) {
      const auto takes = [&](const std::string& pattern) {
        return image::matches_pattern(pattern, image::full_name(tag).value_or(tag));
      };
      return !filters.any("reference", takes) ||
             (!call.query("filter").empty() && !takes(call.query("filter")));
    });
    const Variables labels = labels_of_image(image);
    const Time created = birth_of(image.config, image.added);
    if ((tags.empty() && (!is_dangling || filters.has("reference") || !call.query("filter").empty())) ||
        !call.may_see(labels) || !filters.passes_labels(labels) ||
        !filters.is_flag("dangling", is_dangling) || !filters.is_old_enough(created)) {
      continue;
    }
    listed.push(Json::object({{"Id", image.id},
                              {"ParentId", ""},
                              {"RepoTags", tags},
                              {"RepoDigests", names_of_image(image, true)},
                              {"Created", to_seconds(created)},
                              {"Size", image.size},
                              {"SharedSize", -1},
                              {"Labels", encode(labels)},
                              {"Containers", call.engine.users_of(image).size()}}));
  }
  return call.send(listed);
}

Status inspect_image(Call& call) {
  const image::Image image = TRY(call.engine.images.find(call.name));
  const Json& config = image.config;
  return call.send(Json::object(
      {{"Id", image.id},
       {"RepoTags", names_of_image(image, false)},
       {"RepoDigests", names_of_image(image, true)},
       {"Parent", ""},
       {"Created", format_time(birth_of(config, image.added))},
       {"Author", config["author"].text()},
       {"Config", config["config"].is_object() ? config["config"] : Json::object()},
       {"Architecture", config["architecture"].text()},
       {"Os", config["os"].text()},
       {"Size", image.size},
       {"RootFS", Json::object({{"Type", "layers"}, {"Layers", config["rootfs"]["diff_ids"].texts()}})},
       {"Metadata", Json::object({{"LastTagTime", format_time(image.added)}})}}));
}

Status show_history(Call& call) {
  const image::Image image = TRY(call.engine.images.find(call.name));
  Json steps = Json::array();
  std::size_t layer = 0;
  for (const Json& step : image.config["history"].items()) {
    const bool has_layer = !step["empty_layer"].is_true() && layer < image.layers.size();
    steps.push(Json::object({{"Id", "<missing>"},
                             {"Created", to_seconds(birth_of(step, image.added))},
                             {"CreatedBy", step["created_by"].text()},
                             {"Size", has_layer ? image.layers[layer++].size : 0},
                             {"Comment", step["comment"].text()},
                             {"Tags", nullptr}}));
  }
  if (steps.items().empty())
    steps.push(Json::object(
        {{"Created", to_seconds(image.added)}, {"CreatedBy", ""}, {"Size", image.size}, {"Comment", ""}}));
  std::ranges::reverse(steps.items());
  steps.items()[0].set("Id", image.id).set("Tags", names_of_image(image, false));
  return call.send(steps);
}

/// "USER:PASSWORD", from the client's own login.
std::string login_of(const Call& call) {
  const Json given =
      parse_json(from_base64(call.request.headers.get("X-Registry-Auth").value_or("")).value_or(""))
          .value_or(Json());
  return given["username"].text().empty() ? "" : given["username"].text() + ":" + given["password"].text();
}

Status pull_image(Call& call) {
  if (!call.query("fromSrc").empty())
    return Failure(Error{"Cofferdam's engine does not import a bare root; build FROM scratch, with ADD",
                         Fault::bad_input, ENOSYS});
  TRY(call.check_platform());
  const std::string name = with_tag(call.query("fromImage"), call.query("tag"));
  Messages messages(call);
  // Nothing is sent before the outcome is known, since some clients pass over an error in the stream.
  const auto watch_client = [&](std::string_view /*text*/) {
    return call.responder.gone() ? fail("the client has gone") : Status();
  };
  const image::Image image = TRY(call.engine.images.pull(name, {watch_client, login_of(call)}));
  announce_image(call, "pull", name, name);
  TRY(messages.send(Json::object({{"status", "Digest: " + image.manifest}})));
  return messages.send(Json::object({{"status", "Status: Downloaded newer image for " + name}}));
}

Status tag_image(Call& call) {
  const std::string name = with_tag(call.query("repo"), call.query("tag"));
  announce_image(call, "tag", TRY(call.engine.images.tag(call.name, name)).id, name);
  return call.send_status(201);
}

Status remove_from_store(const Call& call, const std::string& reference, bool force, Json& report) {
  const image::Image image = TRY(call.engine.images.find(reference));
  if (!call.may_see(labels_of_image(image))) return no_such("image", reference);
  const bool is_name = std::ranges::count(image.names, image::full_name(reference).value_or("")) > 0;
  const std::vector<std::string> users = call.engine.users_of(image);
  if (!users.empty() && (!is_name || names_of_image(image, false).size() < 2)) {
    return conflict("conflict: unable to remove {} - container {} is using its referenced image",
                    printable(reference, 200), users[0].substr(0, 12));
  }
  const image::Store::Removed removed = TRY(call.engine.images.remove(reference, force));
  for (const std::string& name : removed.names) {
    report.push(Json::object({{"Untagged", image::short_name(name)}}));
    announce_image(call, "untag", image.id, image::short_name(name));
  }
  if (removed.id.empty()) return {};
  report.push(Json::object({{"Deleted", removed.id}}));
  announce_image(call, "delete", image.id, image.id);
  return {};
}

Status remove_image(Call& call) {
  Json report = Json::array();
  TRY(remove_from_store(call, call.name, call.flag("force"), report));
  return call.send(report);
}

Status prune_images(Call& call) {
  const Filters filters = TRY(call.filters({"dangling", "until"}));
  Json report = Json::array();
  for (const image::Image& image : TRY(call.engine.images.list())) {
    // One that is in use stays.
    if ((image.names.empty() || !filters.is_flag("dangling", true)) &&
        filters.passes_labels(labels_of_image(image)) &&
        filters.is_old_enough(birth_of(image.config, image.added)))
      (void)remove_from_store(call, image.id, false, report);
  }
  return call.send(Json::object({{"ImagesDeleted", report}, {"SpaceReclaimed", 0}}));
}

Result<TempFolder> make_scratch(const Call& call) {
  return TempFolder::make(call.engine.setting.folder + "/scratch");
}

std::uint64_t most_uploaded(const Call& call) {
  return std::min(call.engine.setting.config.sandbox->limits.disk.value_or(fleet::max_unpacked_size),
                  fleet::max_unpacked_size);
}

Status load_images(Call& call) {
  if (call.engine.images.is_private())
    return refuse(
        "Cofferdam refuses to load images for a sandbox: their names would replace the user's. Build them "
        "instead");
  const TempFolder scratch = TRY(make_scratch(call));
  const std::string path = scratch.path() + "/images.tar";
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT));
  std::uint64_t size = 0;
  for (std::string bytes; !(bytes = TRY(call.responder.read_body())).empty();) {
    size += bytes.size();
    if (size > fleet::max_unpacked_size)
      return bad_input("the archive is larger than {}", format_size(fleet::max_unpacked_size));
    TRY(write_all(file.get(), bytes));
  }
  Messages messages(call);
  for (const image::Image& image : TRY(call.engine.images.store().load(path))) {
    announce_image(call, "load", image.id, image.id);
    if (image.names.empty()) TRY(messages.print(fmt::format("Loaded image ID: {}\n", image.id)));
    for (const std::string& name : names_of_image(image, false))
      TRY(messages.print(fmt::format("Loaded image: {}\n", name)));
  }
  return {};
}

Status save_image(Call& call) {
  const std::vector<std::string> names = call.name.empty() ? call.queries("names") : std::vector{call.name};
  if (names.size() != 1) return bad_input("Cofferdam's engine saves one image at a time");
  const image::Image image = TRY(call.engine.images.find(names[0]));
  const TempFolder scratch = TRY(make_scratch(call));
  const std::string path = scratch.path() + "/image.tar";
  TRY(call.engine.images.store().save(call.engine.images.is_private() ? image.id : names[0], path));
  const Fd file = TRY(open_file(path, O_RDONLY));
  TRY(call.begin("application/x-tar"));
  for (std::string bytes; !(bytes = TRY(read_some(file.get()))).empty();) TRY(call.responder.write(bytes));
  return {};
}

/// A new name in the store is given only once the image is whole, so each is checked first.
Status check_image_names(const std::vector<std::string>& names) {
  for (const std::string& name : names) TRY(image::full_name(name));
  return {};
}

Status commit_container(Call& call) {
  if (!call.query("changes").empty())
    return bad_input("Cofferdam's engine takes no `changes` with a commit; build from the image instead");
  const std::vector<std::string> names = call.query("repo").empty()
                                             ? std::vector<std::string>()
                                             : std::vector{with_tag(call.query("repo"), call.query("tag"))};
  TRY(check_image_names(names));
  const auto container = TRY(call.engine.find(call.query("container")));
  const Particulars now = container->particulars();
  const Json given = TRY(call.body());
  Json settings = Json::object();
  for (const char* key :
       {"User", "Env", "Cmd", "Entrypoint", "WorkingDir", "Labels", "ExposedPorts", "Volumes", "Healthcheck"})
    settings.set(key, is_blank(given[key]) ? now.recipe.shown_config[key] : given[key]);
  const bool is_paused = (call.query("pause").empty() || call.flag("pause")) && container->pause(true);
  Result<image::Image> made;
  // A container that has never run gets its root here.
  const Status used = container->use_files([&](fleet::Holder& /*holder*/) {
    made = image::commit(call.engine.images.store(), call.engine.setting.account(), now.kept_as(), settings);
    return Status();
  });
  if (is_paused) (void)container->pause(false);
  TRY(used);
  TRY(call.engine.images.adopt(TRY(made), names));
  container->announce("commit");
  return call.send(Json::object({{"Id", made->id}}), 201);
}

Result<Variables> table_asked(const Call& call, std::string_view key) {
  if (call.query(key).empty()) return Variables();
  const Json given = TRY(parse_json(call.query(key)));
  Variables table;
  for (const auto& [name, value] : given.members()) {
    if (!value.is_null()) table[name] = value.text();
  }
  return table;
}

Status check_build_parameters(const Call& call) {
  TRY(call.check_platform());
  if (call.query("version") == "2")
    return bad_input("Cofferdam's engine has no BuildKit; set DOCKER_BUILDKIT=0");
  for (const char* key : {"remote", "extrahosts", "squash", "memory", "cpuquota", "cpusetcpus", "cpusetmems",
                          "cgroupparent", "shmsize", "ulimits", "securityopt", "outputs"}) {
    if (const std::string value = call.query(key); call.flag(key) && value != "null" && value != "[]")
      return refuse(
          "Cofferdam refuses a build with `{}`: its steps have the routes and limits of the engine's config",
          key);
  }
  if (const std::string mode = call.query("networkmode");
      !mode.empty() && mode != "default" && mode != "bridge" && mode != "none")
    return refuse("Cofferdam refuses a build on the network {}: its steps have only the config's routes",
                  printable(mode, 80));
  return check_image_names(call.queries("t"));
}

Status build_image(Call& call) {
  TRY(check_build_parameters(call));
  Images& images = call.engine.images;
  const TempFolder context = TRY(make_scratch(call));
  TRY(unpack_context([&] { return call.responder.read_body(); }, context.path(), most_uploaded(call)));
  const std::string file =
      normalise_path(call.query("dockerfile").empty() ? "Dockerfile" : call.query("dockerfile"));
  const Fd folder = TRY(open_file(context.path(), O_PATH));
  if (!storage::is_plain_path(file) || !open_beneath(folder.get(), file, O_RDONLY))
    return bad_input("Cannot locate specified Dockerfile: {}", printable(file, 200));
  Messages messages(call);
  const Berth berth = berth_for_build(call.engine, call.query("networkmode") != "none");
  image::BuildOptions options{.context = context.path(),
                              .file = file,
                              .arguments = TRY(table_asked(call, "buildargs")),
                              .labels = TRY(table_asked(call, "labels")),
                              .target = call.query("target"),
                              .use_cache = !call.flag("nocache"),
                              .pull = call.flag("pull"),
                              .launch = encode(berth.launch),
                              .progress = call.flag("q") ? image::Progress() : messages.progress()};
  if (images.is_private()) {
    TRY(call.engine.setting.parent->ask(run::engine_link::Taint()));
    options.find_base = [&](std::string_view reference) {
      auto found = images.find(std::string(reference));
      return found ? std::move(found) : images.pull(std::string(reference), {});
    };
  }
  return messages.conclude([&]() -> Status {
    const image::Image made = TRY(image::build(images.store(), options));
    TRY(images.adopt(made, call.queries("t")));
    TRY(messages.send(Json::object({{"aux", Json::object({{"ID", made.id}})}})));
    if (call.flag("q")) return messages.print(made.id + "\n");
    TRY(messages.print(fmt::format("Successfully built {}\n", made.id.substr(made.id.find(':') + 1, 12))));
    for (const std::string& name : call.queries("t")) {
      announce_image(call, "tag", made.id, name);
      TRY(messages.print(
          fmt::format("Successfully tagged {}\n", image::short_name(TRY(image::full_name(name))))));
    }
    return {};
  }());
}

}  // namespace

std::span<const Operation> image_operations() {
  static constexpr Operation table[] = {
      {"GET", "/images/json", list_images, true},
      {"POST", "/images/create", pull_image},
      {"POST", "/images/prune", prune_images, true},
      {"POST", "/images/load", load_images, false, true},
      {"GET", "/images/get", save_image},
      {"GET", "/images/*/get", save_image},
      {"GET", "/images/*/json", inspect_image},
      {"GET", "/images/*/history", show_history},
      {"POST", "/images/*/tag", tag_image},
      {"DELETE", "/images/*", remove_image, true},
      {"POST", "/commit", commit_container},
      {"POST", "/build", build_image, false, true},
  };
  return table;
}

}  // namespace cofferdam::engine
