#include "image/kept.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <cstdio>
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/store/catalog.hpp"
#include "storage/record.hpp"

namespace cofferdam::image {
namespace {

constexpr int kept_root_version = 1;

Result<std::optional<KeptRoot>> read_root_record(const std::string& folder) {
  std::optional<KeptRoot> root =
      TRY(storage::read_stored<KeptRoot>(folder + "/root.json", kept_root_version));
  if (root && (!is_digest(root->image) || root->user > INT32_MAX || root->group > INT32_MAX))
    return bad_input("the record of a sandbox's root is damaged");
  return root;
}

Status write_root_record(const std::string& folder, const KeptRoot& root) {
  TRY(make_folders(folder));
  return storage::write_record(folder + "/root.json", kept_root_version, encode(root));
}

Result<Owner> owner_of(const KeptRoot& root) {
  Owner owner(callers_ids().map(root.user, root.group));
  if (key_of(owner.ids()) != root.ids)
    return refuse("the sandbox's files belong to subordinate ids that you no longer have");
  return owner;
}

}  // namespace

std::string volume_folder(const storage::Account& account, const storage::SandboxName& name) {
  return fmt::format("{}/{}/data", account.folder("volumes"), name.text());
}

Status remove_volume(const storage::Account& account, const storage::SandboxName& name) {
  return Owner().remove(parent_path(volume_folder(account, name)));
}

std::string kept_root_folder(const std::string& sandbox) {
  return sandbox + "/root";
}

Result<std::optional<KeptRoot>> read_kept_root(const std::string& sandbox) {
  return read_root_record(kept_root_folder(sandbox));
}

Status write_kept_root(const std::string& state, const std::string& sandbox, const KeptRoot& root) {
  const std::string folder = kept_root_folder(sandbox);
  TRY(write_root_record(folder, root));
  const Catalog catalog = TRY(Catalog::open(state));
  // A snapshot may have come from a machine that has the image, to one that has not pulled it yet.
  return catalog.hold(root.image) ? catalog.note_user(root.image, folder + "/root.json") : Status();
}

Status remove_kept_root(const std::string& sandbox) {
  const std::string leaving = sandbox + "/root.other";
  if (exists(leaving)) TRY(Owner().remove(leaving));
  // Moved first, so that no run starts on half a root.
  if (std::rename(kept_root_folder(sandbox).c_str(), leaving.c_str()) == 0) return Owner().remove(leaving);
  return errno == ENOENT ? Status() : fail_errno("cannot remove {}", printable(kept_root_folder(sandbox)));
}

Status pack_kept_root(const std::string& sandbox, const std::string& home) {
  const std::string packed = join_path(home, packed_root_name);
  TRY(remove_tree(packed));
  const std::optional<KeptRoot> root = TRY(read_kept_root(sandbox));
  if (!root) return {};
  TRY(write_root_record(packed, *root));
  TRY(make_open_folder(kept_root_folder(sandbox) + "/upper"));
  TRY(TRY(owner_of(*root)).pack(kept_root_folder(sandbox) + "/upper", packed + "/layer.tar"));
  // Their times would make each snapshot of the same root a new one.
  const timespec never[2] = {};
  for (const char* name : {"/root.json", "/layer.tar", ""})
    utimensat(AT_FDCWD, (packed + name).c_str(), never, 0);
  return {};
}

Status restore_kept_root(const std::string& state, const std::string& sandbox, const std::string& home,
                         const std::string& taint) {
  const std::string packed = join_path(home, packed_root_name);
  if (!exists(packed)) return remove_kept_root(sandbox);
  // An imported snapshot could have made links of them.
  for (const char* name : {"/root.json", "/layer.tar"}) {
    const std::optional<struct stat> status = status_of(packed + name);
    if (!status || !S_ISREG(status->st_mode) || read_link(AT_FDCWD, packed))
      return bad_input("the root in the snapshot is damaged");
  }
  KeptRoot root = TRY(read_root_record(packed)).value();
  if (!taint.empty()) root.taint.push_back(taint);
  Owner owner(callers_ids().map(root.user, root.group));
  root.ids = key_of(owner.ids());

  const std::string incoming = sandbox + "/root.other";
  const std::string folder = kept_root_folder(sandbox);
  const auto swap_in = [&]() -> Status {
    TRY(owner.remove(incoming));
    TRY(owner.unpack(packed + "/layer.tar", incoming + "/upper"));
    TRY(write_root_record(incoming, root));
    TRY(make_folders(folder));
    if (syncfs(TRY(open_file(incoming, O_RDONLY)).get()) != 0 ||
        renameat2(AT_FDCWD, incoming.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) != 0) {
      return fail_errno("cannot replace {}", printable(folder));
    }
    return write_kept_root(state, sandbox, root);
  };
  const Status swapped = swap_in();
  TRY(owner.remove(incoming));
  if (!swapped) return Failure(swapped.error().within("the root in the snapshot"));
  return remove_tree(packed);
}

Result<Image> commit(const Store& store, const storage::Account& account, const storage::SandboxName& name,
                     const Json& settings) {
  const std::string sandbox = join_path(account.folder("sandboxes"), name.text());
  const std::optional<KeptRoot> root = TRY(read_kept_root(sandbox));
  if (!root)
    return Failure(
        Error{fmt::format("the sandbox `{}` has not run an image", name.text()), Fault::bad_input, ENOENT});
  const Catalog catalog = TRY(Catalog::open(account.state));
  const Fd held = TRY(catalog.hold(root->image));
  Image image = TRY(store.find(root->image));
  const Scratch scratch = TRY(catalog.scratch());
  const std::string archive = scratch.path() + "/layer";
  TRY(TRY(owner_of(*root)).pack(kept_root_folder(sandbox) + "/upper", archive));
  const std::string digest = TRY(digest_of_file(archive));
  if (std::rename(archive.c_str(), join_path(scratch.path(), digits_of(digest)).c_str()) != 0)
    return fail_errno("cannot keep the layer");
  image.layers.push_back({digest, digest});

  Json config = image.config;
  Json own = config["config"].is_object() ? config["config"] : Json::object();
  for (const auto& [key, value] : settings.members()) own.set(key, value);
  Json diff_ids = Json::array();
  for (const Layer& layer : image.layers) diff_ids.push(layer.diff_id);
  const std::string time = format_time(now());
  config.set("config", own)
      .set("created", time)
      .set("rootfs", Json::object({{"type", "layers"}, {"diff_ids", diff_ids}}));
  // A history must have an entry for every layer, or be absent.
  if (!config["history"].items().empty())
    config.find("history")->push(Json::object({{"created", time}, {"created_by", "commit"}}));
  const std::string text = config.dump();
  TRY(write_file(join_path(scratch.path(), sha256_hex(text)), text, 0600, Durability::cached));
  return store.find(TRY(catalog.admit(make_manifest(text, image.layers), scratch.path())));
}

}  // namespace cofferdam::image
