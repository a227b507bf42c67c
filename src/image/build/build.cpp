#include "image/build/build.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <algorithm>
#include <list>
#include <set>
#include "base/ipc/messages.hpp"
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/os/memory_file.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/build/roles.hpp"
#include "image/store/catalog.hpp"
#include "image/store/tool.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::image {
namespace {

constexpr std::size_t max_dockerfile = std::size_t{4} << 20;
constexpr std::size_t max_build_bases = 64;
constexpr std::string_view former_bases = "localhost/former-base:";
/// buildah names an image after the folder that it came from.
constexpr std::string_view handed_bases = "/handed-base";
/// How buildah ends when it lacks a base, after the base's name.
constexpr std::string_view unknown_base = ": image not known";

Result<std::string> find_dockerfile(const std::string& context, const std::string& named) {
  std::string path = join_path(context, named.empty() ? "Dockerfile" : named);
  if (named.empty() && !exists(path)) path = join_path(context, "Containerfile");
  const Result<std::string> real = real_path(path);
  if (!real) return bad_input("there is no Dockerfile at {}", printable(named.empty() ? context : path));
  if (is_within(normalise_path(path), context) && !is_within(*real, context))
    return refuse("{} is a symlink that leads out of the build's context", printable(path));
  if (!S_ISREG(status_of(*real).value().st_mode)) return bad_input("{} is no regular file", printable(path));
  return *real;
}

class Build {
 public:
  Build(const Store& store, const BuildOptions& options, Catalog catalog, Scratch scratch)
      : store_(store), options_(options), catalog_(std::move(catalog)), scratch_(std::move(scratch)) {}

  Result<Image> run() {
    TRY(prepare());
    TRY(forget_stale_bases());
    // buildah alone reads the Dockerfile. It stops at each base that it lacks, and goes on from its cache.
    for (ToolEnd end; !(end = TRY(attempt())).ok;) {
      if (!end.complaint.ends_with(unknown_base))
        return refuse("the build failed: {}{}", printable(end.complaint), advice_on(end.complaint));
      const std::string_view before =
          std::string_view(end.complaint).substr(0, end.complaint.size() - unknown_base.size());
      TRY(supply_base(std::string(before.substr(before.rfind(' ') + 1))));
    }
    const std::string id(trim(TRY(read_result("id"))));
    if (!is_digest(id)) return fail("buildah named no image");
    if (!store_.find(id)) {
      TRY(ask({"push", "--quiet", "--disable-compression", digits_of(id),
               fmt::format("dir:{}/out", builders_work)}));
      TRY(catalog_.admit(TRY(read_result("out/manifest.json")), terms_.work + "/out"));
    }
    for (const std::string& name : options_.names) TRY(store_.tag(id, name));
    return store_.find(id);
  }

 private:
  Status prepare() {
    for (const std::string& name : options_.names) TRY(full_name(name));
    buildah_ = TRY(find_tool(store_.host(), "buildah", "build an image"));
    if (!is_folder(options_.context))
      return bad_input("the build's context, {}, is no folder", printable(options_.context));
    // Each user of a service has a cache of their own.
    const std::string cache = fmt::format("builds/{}-{}", key_of(owner_.ids()),
                                          sha256_hex(options_.launch["owner"].text()).substr(0, 12));
    terms_ = {TRY(real_path(options_.context)),
              options_.find_base ? scratch_.path() + "/store" : catalog_.path(cache),
              scratch_.path() + "/work", scratch_.path(), options_.launch};
    in_use_ = TRY(open_file(catalog_.path("building"), O_RDWR | O_CREAT));
    if (flock(in_use_.get(), LOCK_SH) != 0) return fail_errno("cannot lock the builds' cache");
    TRY(make_folders(terms_.store));
    TRY(make_folders(terms_.work + "/tmp"));
    terms_file_ = TRY(memory_file(encode(terms_, message_coding).dump()));

    const std::string given = is_within(options_.file, options_.context)
                                  ? relative_path(options_.file, options_.context)
                                  : options_.file;
    const std::string file = TRY(find_dockerfile(terms_.context, given));
    // Under a fixed name, since buildah hands a file that ends in ".in" to the C preprocessor.
    TRY(write_file(terms_.work + "/Dockerfile", TRY(read_text(file, max_dockerfile)), 0600,
                   Durability::cached));
    // buildah finds no pattern in UTF-16, which PowerShell's `>` writes, and would copy what was to stay out.
    for (const std::string& list :
         {file + ".dockerignore", terms_.context + "/.containerignore", terms_.context + "/.dockerignore"}) {
      const std::optional<struct stat> status = status_of(list);
      if (!status) continue;
      // It follows a symlink itself, where it sees only the context.
      if (S_ISREG(status->st_mode))
        TRY(write_file(terms_.work + "/ignore", TRY(read_text(list, max_dockerfile)), 0600,
                       Durability::cached));
      break;
    }

    // The folder's own path may be too long for a socket's.
    const Fd work = TRY(open_file(terms_.work, O_PATH | O_DIRECTORY));
    listener_ = TRY(sandbox::protocol::listen_unix(join_path(descriptor_path(work.get()), step_socket_name)));
    return {};
  }

  Result<std::string> read_result(const std::string& name) const {
    const Fd work = TRY(open_file(terms_.work, O_PATH | O_DIRECTORY));
    return read_all(TRY(open_beneath(work.get(), name, O_RDONLY | O_NONBLOCK)).get(), max_image_document);
  }

  static std::string advice_on(std::string_view complaint) {
    if (complaint.contains("\"ADD ") && complaint.contains("dial "))
      return ". The builder has no network: fetch it in a RUN step, over a route";
    return "";
  }

  Result<ToolEnd> run_buildah(const std::vector<std::string>& words, const Progress& progress) {
    const int users = TRY(owner_.user_namespace());
    ProcessOptions process{
        .command = {own_program, "build-role", "builder", "--", buildah_, "--root", builders_store,
                    "--runroot", fmt::format("{}/run", builders_work), "--storage-driver", "overlay"},
        .variables = {{"PATH", "/usr/sbin:/usr/bin:/sbin:/bin"},
                      {"HOME", "/root"},
                      {"XDG_RUNTIME_DIR", "/run"},
                      {"TMPDIR", fmt::format("{}/tmp", builders_work)},
                      {"_CONTAINERS_USERNS_CONFIGURED", "done"}},
        .directory = "/",
        .descriptors = {-1, -1, -1, users, terms_file_.get()}};
    if (owner_.ids().has_one_user())
      process.command.insert(process.command.end(), {"--storage-opt", "overlay.ignore_chown_errors=true"});
    process.command.insert(process.command.end(), words.begin(), words.end());

    std::list<Child> steps;
    const auto start_step = [&]() -> Status {
      const Fd runtime(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!runtime) return {};
      steps.remove_if([](Child& step) { return step.wait_for(Millis(0)).has_value(); });
      steps.push_back(TRY(
          Child::start({.command = {own_program, "build-role", "step"},
                        .variables = store_.host().variables,
                        .descriptors = {-1, -1, STDERR_FILENO, users, terms_file_.get(), runtime.get()}})));
      return {};
    };
    return run_tool({std::move(process), progress, listener_.get(), start_step});
  }

  /// Returns what it printed.
  Result<std::string> ask(const std::vector<std::string>& words) {
    std::string output;
    const ToolEnd end = TRY(run_buildah(words, [&](std::string_view lines) {
      output += lines;
      return Status();
    }));
    if (!end.ok) return fail("`buildah {}` failed: {}", words.front(), printable(end.complaint));
    return output;
  }

  /// buildah keeps the bases that it was given, and their names may mean other images by now.
  Status forget_stale_bases() {
    if (!exists(terms_.store + "/overlay-images/images.json")) return {};
    const std::string listing =
        TRY(ask({"images", "--noheading", "--no-trunc", "--format", "{{.Name}}:{{.Tag}}={{.ID}}"}));
    for (const std::string_view line : split(listing, '\n')) {
      const auto columns = split(trim(line), '=');
      if (columns.size() != 2 || !full_name(columns[0]) || columns[0].starts_with(former_bases) ||
          columns[0].contains(handed_bases))
        continue;
      const Result<Image> stored = store_.find(columns[0]);
      if (!options_.pull && stored && sha256_hex(TRY(config_for_buildah(*stored))) == digits_of(columns[1]))
        continue;
      // With a second name the image stays, for the steps that are cached on it and for builds that run.
      TRY(ask({"tag", digits_of(columns[1]), std::string(former_bases) + digits_of(columns[1])}));
      (void)ask({"rmi", std::string(columns[0])});  // Another build may have done so already.
    }
    return {};
  }

  Status supply_base(const std::string& name) {
    if (names_a_path(name))
      return refuse(
          "a Dockerfile cannot name a path as a base; `cofferdam image pull --tag NAME` gives it a name");
    if (!supplied_.insert(name).second)
      return fail("buildah does not take the base `{}`", printable(name, 200));
    if (supplied_.size() > max_build_bases)
      return bad_input("the Dockerfile has more than {} bases", max_build_bases);

    const PullOptions pulling{options_.progress};
    const Image base = TRY(options_.find_base ? options_.find_base(name)
                           : options_.pull    ? store_.pull(name, pulling)
                                              : store_.obtain(name, pulling));
    const std::string full = TRY(full_name(name));
    const std::string config = TRY(config_for_buildah(base));
    const std::string id = sha256_hex(config);
    const std::string folder = fmt::format("{}-{}", handed_bases, id);
    TRY(catalog_.lay_out(base, config, terms_.work + folder));
    TRY(ask({"pull", "--quiet", fmt::format("dir:{}{}", builders_work, folder)}));
    if (full.contains('@')) {
      // buildah would look for the digest in the manifest, which is not the registry's any more.
      // Its complaint leaves out a tag that stands before the digest.
      const std::string& written = full_name(last_from_).value_or("") == full ? last_from_ : name;
      pinned_.push_back(fmt::format("--build-context={}=container-image://{}", written, id));
    } else {
      TRY(ask({"tag", id, full}));
    }
    return {};
  }

  /// An image need not have a history, but buildah builds on none without.
  [[nodiscard]] Result<std::string> config_for_buildah(const Image& base) const {
    if (!base.config["history"].items().empty()) return read_file(catalog_.blob(base.id));
    Json history = Json::array();
    history.items().assign(base.layers.size(), Json::object({{"created", format_time(Time())}}));
    return Json(base.config).set("history", history).dump();
  }

  Result<ToolEnd> attempt() {
    std::vector<std::string> words = {"build",
                                      "--format=docker",
                                      "--layers",
                                      "--pull-never",
                                      "--force-rm",
                                      "--isolation=oci",
                                      "--network=host",
                                      "--http-proxy=false",
                                      "--no-hosts",
                                      "--dns=none",
                                      "--identity-label=false",
                                      fmt::format("--runtime={}", builders_runtime),
                                      fmt::format("--file={}/Dockerfile", builders_work),
                                      fmt::format("--iidfile={}/id", builders_work)};
    if (exists(terms_.work + "/ignore"))
      words.push_back(fmt::format("--ignorefile={}/ignore", builders_work));
    if (!options_.target.empty()) words.push_back("--target=" + options_.target);
    if (!options_.use_cache) words.emplace_back("--no-cache");
    for (const auto& [name, value] : options_.arguments)
      words.push_back(fmt::format("--build-arg={}={}", name, value));
    for (const auto& [name, value] : options_.labels)
      words.push_back(fmt::format("--label={}={}", name, value));
    words.insert(words.end(), pinned_.begin(), pinned_.end());
    words.emplace_back(builders_context);
    return run_buildah(words, [&](std::string_view lines) -> Status {
      std::string shown;
      for (const std::string_view line : split(lines.substr(0, lines.size() - 1), '\n')) {
        for (const std::string_view word : split(line.contains(": FROM ") ? line : "", ' ')) {
          if (word.contains("@sha256:")) last_from_ = word;
        }
        if (!line.ends_with(unknown_base) && !line.starts_with("Error: building at STEP"))
          shown.append(line).append("\n");
      }
      return options_.progress && !shown.empty() ? options_.progress(shown) : Status();
    });
  }

  const Store& store_;
  const BuildOptions& options_;
  Catalog catalog_;
  Scratch scratch_;
  Owner owner_;
  std::string buildah_;
  BuildTerms terms_;
  Fd terms_file_;
  Fd in_use_;
  Fd listener_;
  std::set<std::string> supplied_;
  std::vector<std::string> pinned_;
  std::string last_from_;  ///< The last base with a digest that a step has named, as it was written.
};

}  // namespace

Result<Image> build(const Store& store, const BuildOptions& options) {
  const Catalog catalog = TRY(Catalog::open(store.host().state));
  return Build(store, options, catalog, TRY(catalog.scratch())).run();
}

Status clear_build_cache(const Environment& host) {
  const Catalog catalog = TRY(Catalog::open(host.state));
  const Result<Fd> alone = lock_file(catalog.path("building"), LockWait::give_up);
  if (!alone) return refuse("a build is running; try again when it has ended");
  return Owner().remove(catalog.path("builds"));
}

}  // namespace cofferdam::image
