#include "gate/notes/programs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/glob.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "gate/notes/note.hpp"

namespace cofferdam::gate {
namespace {

/// Of a longer program, the digest takes its size, its time and this much of each end. A build's id is there.
constexpr off_t wholly_read_program = off_t{1} << 20;
constexpr std::size_t read_of_each_end = 65536;

/// What one component is the digest of.
struct Installation {
  std::string name;
  std::vector<std::string> programs;  ///< By content, through symlinks.
  std::vector<std::string> records;   ///< A package manager's, by their whole content.
  std::vector<std::string> folders;   ///< By their entries' names, which for packages hold the versions.
  std::vector<std::string> packaged;  ///< Folders of programs, by each one's name, size and time.
};

std::vector<std::string> paths_in_folder(const std::string& folder) {
  std::vector<std::string> paths;
  for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
    if (entry.name != "__pycache__") paths.push_back(join_path(folder, entry.name));
  }
  return paths;
}

void add_files_of(const std::string& folder, Installation& installation) {
  std::ranges::move(paths_in_folder(folder), std::back_inserter(installation.programs));
}

std::vector<Installation> installations(const std::vector<std::string>& more, const std::string& root) {
  Installation system{.name = "/usr",
                      .records = {root + "/var/lib/dpkg/status", root + "/lib/apk/db/installed"},
                      .folders = {root + "/var/lib/pacman/local"},
                      .packaged = {root + "/usr/bin", root + "/usr/sbin", root + "/usr/lib64"}};
  const std::string prefix = root + "/usr/local";
  Installation local{.name = "/usr/local",
                     .programs = matching_paths(prefix, "lib/{*.so*,node_modules/*/package.json}"),
                     .folders = matching_paths(prefix, "lib/python*/{site,dist}-packages")};
  for (const char* folder : {"/bin", "/sbin"}) add_files_of(prefix + folder, local);
  std::vector<Installation> all = {std::move(system), std::move(local)};
  for (const std::string& path : more) {
    Installation& own = all.emplace_back(Installation{.name = printable(path), .programs = {path}});
    add_files_of(is_folder(path + "/bin") ? path + "/bin" : path, own);
  }
  return all;
}

/// Changes whenever the digest may have. No program can set the time of the last change.
std::string stamp_of(const Installation& installation) {
  Sha256 stamp;
  for (const auto* paths :
       {&installation.programs, &installation.records, &installation.folders, &installation.packaged}) {
    for (const std::string& path : *paths) {
      struct stat status{};
      if (stat(path.c_str(), &status) != 0) continue;
      stamp.update(fmt::format("{} {} {} {} {}.{}\n", path, status.st_dev, status.st_ino, status.st_size,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    }
  }
  return to_hex(stamp.finish());
}

std::string digest_of_program(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const Result<Fd> file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (file && status.st_size <= wholly_read_program)
    return sha256_hex(read_all(file->get(), wholly_read_program).value_or(""));
  std::string known = fmt::format("{} {} ", status.st_size, status.st_mtim.tv_sec);
  for (const off_t start : {off_t{0}, status.st_size - static_cast<off_t>(read_of_each_end)}) {
    if (file && lseek(file->get(), start, SEEK_SET) == start)
      known += read_some(file->get(), read_of_each_end).value_or("");
  }
  return sha256_hex(known);
}

std::string digest_of(const Installation& installation) {
  Sha256 digest;
  const auto add = [&](const std::string& path, const std::string& fact) {
    digest.update(fmt::format("{} {}\n", file_name(path), fact));
  };
  for (const std::string& path : installation.programs) add(path, digest_of_program(path));
  for (const std::string& path : installation.records) add(path, sha256_hex(read_file(path).value_or("")));
  for (const std::string& folder : installation.folders) {
    for (const std::string& path : paths_in_folder(folder)) add(path, "");
  }
  for (const std::string& folder : installation.packaged) {
    for (const std::string& path : paths_in_folder(folder)) {
      struct stat status{};
      if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
        add(path, fmt::format("{} {}", status.st_size, status.st_mtim.tv_sec));
    }
  }
  return to_hex(digest.finish());
}

}  // namespace

void add_programs(Setup& setup, const std::vector<std::string>& more, const std::string& state,
                  const std::string& root) {
  const GateNote note(state, "programs", join(more, "\n"));
  const Json known = state.empty() ? Json() : note.load().value_or(Json())["digests"];
  Json current = Json::object();
  for (const Installation& installation : installations(more, root)) {
    const std::string stamp = sha256_hex(installation.name + stamp_of(installation));
    const std::string digest = known[stamp].is_string() ? known[stamp].text() : digest_of(installation);
    current.set(stamp, digest);
    setup.set_digest("programs " + installation.name, digest);
  }
  // Without the note, the next start reads them again.
  if (!state.empty() && current != known) (void)note.save(Json::object({{"digests", current}}));
}

}  // namespace cofferdam::gate
