#include "secrets/scan/repository.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::secrets {
namespace {

struct GitFile {
  Fd fd;
  std::uint64_t size = 0;
};

/// The agent may have put anything in a file's place, so only a regular file is opened.
std::optional<GitFile> open_git_file(const std::string& path) {
  const std::optional<struct stat> status = status_of(path);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  Result<Fd> fd = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (!fd) return std::nullopt;
  return GitFile{std::move(*fd), static_cast<std::uint64_t>(status->st_size)};
}

/// The folders that a file such as `commondir` names, one a line and each after `label`, taken from `base`.
std::vector<std::string> folders_named_in(const std::string& path, const std::string& base,
                                          std::string_view label = "") {
  constexpr std::size_t most = 8;
  const std::optional<GitFile> file = open_git_file(path);
  const std::string text = file ? read_all(file->fd.get(), most * PATH_MAX).value_or("") : "";
  std::vector<std::string> folders;
  for (const std::string_view line : split(text, '\n')) {
    if (line.size() > label.size() && line.starts_with(label) && folders.size() < most)
      folders.push_back(join_path(base, trim(line.substr(label.size()))));
  }
  return folders;
}

class TrackedSearch {
 public:
  TrackedSearch(const std::string& top, std::uint64_t max_size, ScanWorker& worker)
      : top_(top), max_size_(max_size), worker_(worker) {}

  Result<std::map<std::string, std::set<std::string>>> run(const std::vector<std::string>& paths) {
    const std::vector<std::string> linked = folders_named_in(top_ + "/.git", top_, "gitdir: ");
    const std::string git = linked.empty() ? top_ + "/.git" : linked[0];
    TRY(look_up(git, paths));
    const std::vector<std::string> common = folders_named_in(git + "/commondir", git);
    const std::string objects = (common.empty() ? git : common[0]) + "/objects";
    std::vector<std::string> stores = folders_named_in(objects + "/info/alternates", objects);
    stores.insert(stores.begin(), objects);
    for (const std::string& store : stores) {
      TRY(search_loose(store));
      TRY(search_packs(store + "/pack"));
    }
    return std::move(found_);
  }

 private:
  struct Wanted {
    std::string path;
    BlobToSearch blob;
  };

  Status look_up(const std::string& git, const std::vector<std::string>& paths) {
    std::vector<Fd> files;
    BlobIds answer;
    for (std::string name = "/index"; files.size() < 2; name = "/sharedindex." + answer.shared) {
      std::optional<GitFile> file = open_git_file(git + name);
      if (!file) break;
      files.push_back(std::move(file->fd));
      answer = TRY(worker_.look_up({paths}, files));
    }
    for (std::size_t at = 0; at < answer.ids.size(); ++at) {
      if (!answer.ids[at].empty())
        wanted_.push_back({paths[at], {answer.ids[at], role_of(join_path(top_, paths[at]))}});
    }
    return {};
  }

  Status search_loose(const std::string& store) {
    for (std::size_t next = 0; next < wanted_.size();) {
      SearchFiles request{.max_size = max_size_};
      std::vector<Fd> files;
      std::vector<const Wanted*> asked;
      for (; next < wanted_.size() && files.size() < ScanWorker::max_files; ++next) {
        const BlobToSearch& blob = wanted_[next].blob;
        auto file = open_git_file(fmt::format("{}/{}/{}", store, blob.id.substr(0, 2), blob.id.substr(2)));
        if (!file) continue;
        request.files.push_back({FileForm::loose_blob, blob.role, 0, file->size});
        files.push_back(std::move(file->fd));
        asked.push_back(&wanted_[next]);
      }
      const std::vector<SearchedFile> answers = TRY(worker_.search(request, files));
      for (std::size_t at = 0; at < asked.size(); ++at) note(*asked[at], answers[at]);
    }
    return {};
  }

  Status search_packs(const std::string& folder) {
    for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
      std::erase_if(wanted_, [&](const Wanted& one) { return found_.contains(one.path); });
      if (wanted_.empty() || !entry.name.ends_with(".idx")) continue;
      std::vector<Fd> files;
      for (const char* ending : {".idx", ".pack"}) {
        auto file = open_git_file(join_path(folder, entry.name.substr(0, entry.name.rfind('.')) + ending));
        if (file) files.push_back(std::move(file->fd));
      }
      if (files.size() != 2) continue;
      SearchPack request{.max_size = max_size_};
      for (const Wanted& one : wanted_) request.blobs.push_back(one.blob);
      const std::vector<SearchedFile> answers = TRY(worker_.search(request, files));
      for (std::size_t at = 0; at < wanted_.size(); ++at) note(wanted_[at], answers[at]);
    }
    return {};
  }

  void note(const Wanted& wanted, const SearchedFile& answer) {
    if (answer.content != FileContent::searched) return;
    std::set<std::string>& prints = found_[wanted.path];
    for (const Detection& detection : answer.found) prints.insert(detection.finding.fingerprint);
  }

  const std::string& top_;
  std::uint64_t max_size_;
  ScanWorker& worker_;
  std::vector<Wanted> wanted_;
  std::map<std::string, std::set<std::string>> found_;
};

}  // namespace

std::optional<std::string> repository_of(const std::string& file) {
  for (std::string folder = parent_path(file); folder.size() > 1; folder = parent_path(folder)) {
    if (exists(folder + "/.git")) return folder;
  }
  return std::nullopt;
}

Result<std::map<std::string, std::set<std::string>>> tracked_credentials(
    const std::string& top, const std::vector<std::string>& paths, std::uint64_t max_size,
    ScanWorker& worker) {
  return TrackedSearch(top, max_size, worker).run(paths);
}

}  // namespace cofferdam::secrets
