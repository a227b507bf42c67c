#include "image/build/roles.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include "base/console/console.hpp"
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/native/mounts.hpp"
#include "sandbox/protocol/sockets.hpp"
#include "storage/record.hpp"

namespace cofferdam::image {
namespace {

constexpr std::size_t max_build_terms = std::size_t{64} << 20;
constexpr std::size_t max_step_mounts = 32;

Status show_in(const std::string& root, const std::string& target, const std::string& source,
               unsigned attributes) {
  const std::string place = root + target;
  TRY(make_folders(is_folder(source) ? place : parent_path(place), 0755));
  if (!is_folder(source)) TRY(open_file(place, O_WRONLY | O_CREAT));
  const Fd tree = TRY(sandbox::copy_tree(TRY(open_file(source, O_PATH)).get(), attributes));
  return sandbox::attach(tree.get(), TRY(open_file(place, O_PATH)).get());
}

/// A Dockerfile can name any path, as a base or behind a symlink. So there is nothing else to find.
Status enter_builders_root(const BuildTerms& terms, const std::string& buildah) {
  const std::string root = terms.scratch + "/root";
  TRY(make_folders(root));
  if (mount("root", root.c_str(), "tmpfs", 0, "mode=755") != 0)
    return fail_errno("cannot make the builder's root");
  for (const char* folder :
       {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/sys"}) {
    if (exists(folder)) TRY(show_in(root, folder, folder, MOUNT_ATTR_RDONLY));
  }
  for (const char* path : {"/proc", "/dev/null", "/dev/zero", "/dev/urandom"})
    TRY(show_in(root, path, path, 0));
  TRY(show_in(root, "/buildah", buildah, MOUNT_ATTR_RDONLY));
  TRY(show_in(root, "/cofferdam", TRY(real_path(own_program)), MOUNT_ATTR_RDONLY));
  TRY(show_in(root, builders_context, terms.context, MOUNT_ATTR_RDONLY));
  TRY(show_in(root, builders_store, terms.store, 0));
  TRY(show_in(root, builders_work, terms.work, 0));
  for (const char* folder : {"/tmp", "/var/tmp", "/run", "/root", "/dev/shm", "/etc/containers"})
    TRY(make_folders(root + folder, 0755));
  const std::pair<const char*, const char*> files[] = {
      {builders_runtime, "#!/bin/sh\nHOME=/root exec /cofferdam build-role runtime -- \"$@\"\n"},
      {"/etc/passwd", "root:x:0:0::/root:/bin/sh\n"},
      {"/etc/hosts", ""},
      {"/etc/resolv.conf", ""},
      {"/etc/containers/policy.json", R"({"default": [{"type": "insecureAcceptAnything"}]})"}};
  for (const auto& [path, content] : files) TRY(write_file(root + path, content, 0755, Durability::cached));
  if (chdir(root.c_str()) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 ||
      chdir("/") != 0)
    return fail_errno("cannot enter the builder's root");
  return {};
}

std::string value_after(const std::vector<std::string>& words, std::string_view flag) {
  const auto found = std::ranges::find(words, flag);
  return words.end() - found > 1 ? found[1] : "";
}

/// A sandbox has its own of these.
bool is_sandboxes_own(const std::string& target) {
  return is_within(target, "/proc") || is_within(target, "/sys") || is_within(target, "/dev") ||
         target == "/etc/hosts" || target == "/etc/hostname" || target == "/etc/resolv.conf" ||
         target == "/run/.containerenv";
}

/// Without what is mounted in it.
Result<Fd> detach_for_step(const std::string& path) {
  struct statfs system{};
  if (statfs(path.c_str(), &system) == 0 &&
      (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC))
    return refuse("a step cannot mount the kernel's files");
  Fd tree(open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  if (!tree) return fail_errno("cannot hand {} to the step", printable(path));
  return tree;
}

/// The overlay's upper folder is `LAYER/diff`.
std::string layer_mounted_at(const std::string& root) {
  constexpr std::string_view option = "upperdir=";
  const std::string mounts = read_file("/proc/self/mountinfo").value_or("");
  std::string layer;
  for (const std::string_view line : split(mounts, '\n')) {
    const std::size_t at = line.find(option);
    if (at != line.npos && split(line, ' ').at(4) == root)
      layer = file_name(parent_path(split(line.substr(at + option.size()), ',')[0]));
  }
  return layer;
}

Result<int> hand_step_out(const std::string& bundle) {
  const Json spec = TRY(parse_json(TRY(read_file(bundle + "/config.json"))));
  const Json& process = spec["process"];
  const std::string root = join_path(bundle, spec["root"]["path"].text());
  StepOrder order{
      .words = process["args"].texts(), .directory = process["cwd"].text(), .layer = layer_mounted_at(root)};
  for (const std::string& entry : process["env"].texts()) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos)
      order.variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  order.user = fmt::format("{}:{}:", process["user"]["uid"].to_int().value_or(0),
                           process["user"]["gid"].to_int().value_or(0));
  for (const Json& group : process["user"]["additionalGids"].items()) order.user += group.number_text() + ",";

  std::vector<Fd> trees;
  trees.push_back(TRY(detach_for_step(root)));
  for (const Json& mount : spec["mounts"].items()) {
    const std::string target = normalise_path(join_path("/", mount["destination"].text()));
    if (is_sandboxes_own(target)) continue;
    if (order.mounts.size() == max_step_mounts)
      return bad_input("a step has more than {} mounts", max_step_mounts);
    order.mounts.push_back(
        {target, mount["type"] != "tmpfs", std::ranges::count(mount["options"].texts(), "ro") == 0});
    if (order.mounts.back().is_bind) trees.push_back(TRY(detach_for_step(mount["source"].text())));
  }
  std::vector<int> given = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (const Fd& tree : trees) given.push_back(tree.get());
  Fd socket = TRY(sandbox::protocol::dial_unix(join_path(builders_work, step_socket_name)));
  TRY(set_nonblocking(socket.get(), false));
  return TRY(call(Channel(std::move(socket)), order, given)).body.exit_code;
}

}  // namespace

Result<BuildTerms> join_build() {
  const Fd users(build_users_descriptor);
  const Fd terms(build_terms_descriptor);
  const std::string text = TRY(read_file(descriptor_path(terms.get()), max_build_terms));
  if (setns(users.get(), CLONE_NEWUSER) != 0 || unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return fail_errno("cannot enter the build's namespaces");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return decode<BuildTerms>(TRY(parse_json(text, {.max_depth = 256})), message_coding);
}

Result<int> become_builder(const std::vector<std::string>& words, const Environment& host) {
  if (words.empty()) return bad_input("`build-role` is started by a build, not by hand");
  const BuildTerms terms = TRY(join_build());
  if (unshare(CLONE_NEWNET | CLONE_NEWIPC) != 0) return fail_errno("cannot leave the network");
  TRY(enter_builders_root(terms, words[0]));
  umask(022);
  execve("/buildah", c_strings(words).data(), c_strings(assignments(host.variables)).data());
  return fail_errno("cannot run buildah");
}

Result<int> act_as_runtime(const std::vector<std::string>& words) {
  // buildah waits for the process that `create` names. So that one runs the step at once, and the other verbs
  // have nothing to do.
  if (std::ranges::count(words, "state") > 0) print_json(Json::object({{"status", "running"}}));
  if (std::ranges::count(words, "create") == 0) return 0;
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start the step");
  if (pid == 0) return hand_step_out(value_after(words, "--bundle"));
  TRY(write_file(value_after(words, "--pid-file"), std::to_string(pid), 0600, Durability::cached));
  return 0;
}

Result<std::vector<std::string>> layers_of_step(const BuildTerms& terms, const std::string& layer) {
  if (!storage::is_digest(layer))
    return fail("buildah's root for the step is no overlay, so it cannot be searched");
  const std::string area = terms.store + "/overlay";
  std::vector<std::string> layers = {fmt::format("{}/{}/diff", area, layer)};
  const std::string lower = read_file(fmt::format("{}/{}/lower", area, layer)).value_or("");
  for (const std::string_view link : split(lower, ':')) {
    if (!link.empty()) layers.insert(layers.begin(), join_path(area, link));
  }
  for (std::string& folder : layers) {
    folder = TRY(real_path(folder));
    if (!is_within(folder, area)) return fail("a layer of the step lies outside buildah's store");
  }
  return layers;
}

}  // namespace cofferdam::image
