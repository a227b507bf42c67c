#include "run/machine/cache_layers.hpp"

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"

namespace cofferdam::run {
namespace {

constexpr const char* cache_area_name = "caches";
/// A project's further runs at one time get layers that are not kept.
constexpr std::size_t kept_layers_a_project = 4;
constexpr std::string_view lock_ending = ".lock";

std::string cache_key(const std::string& path) {
  return sha256_hex(path).substr(0, 24);
}

}  // namespace

Result<CacheLayers> CacheLayers::take(const Environment& host, const std::string& project) {
  const std::string area = TRY(real_path(TRY(host.state_folder(cache_area_name))));
  for (std::size_t slot = 0;; ++slot) {
    const bool kept = !project.empty() && slot < kept_layers_a_project;
    const std::string folder = fmt::format("{}/{}-{}", area, kept ? cache_key(project) : "passing", slot);
    Result<Fd> lock = lock_file(folder + std::string(lock_ending), LockWait::give_up);
    if (!lock && lock.error().fault == Fault::refused) continue;
    CacheLayers layers(folder, TRY(std::move(lock)), kept);
    if (!kept) TRY(remove_tree(folder));  // A killed run leaves its own.
    return layers;
  }
}

Status CacheLayers::lay_over(sandbox::Mount& cache) const {
  const std::string layer = join_path(folder_, cache_key(cache.target));
  cache.upper = layer + "/written";
  cache.work = layer + "/work";
  if (cache.source.empty()) TRY(make_folders(cache.source = layer + "/none"));
  // A volatile overlay leaves a mark there that would refuse the next mount.
  TRY(remove_tree(cache.work));
  TRY(make_folders(cache.upper));
  return make_folders(cache.work);
}

Status CacheLayers::release() {
  const Status removed = kept_ ? Status() : remove_tree(folder_);
  lock_.reset();
  return removed;
}

Result<ClearedCaches> clear_cache_layers(const Environment& host, const std::string& project) {
  const std::string area = TRY(host.state_folder(cache_area_name));
  ClearedCaches cleared;
  for (const FolderEntry& entry : TRY(list_folder(area))) {
    if (entry.name.ends_with(lock_ending)) continue;
    if (!project.empty() && !entry.name.starts_with(cache_key(project))) continue;
    const std::string folder = join_path(area, entry.name);
    const Result<Fd> lock = lock_file(folder + std::string(lock_ending), LockWait::give_up);
    if (!lock && lock.error().fault != Fault::refused) return Failure(lock.error());
    if (lock) TRY(remove_tree(folder));
    ++(lock ? cleared.removed : cleared.in_use);
  }
  return cleared;
}

}  // namespace cofferdam::run
