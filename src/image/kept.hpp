// What outlasts a run of an image: a named sandbox's writable root, and volumes. Their files belong to
// subordinate ids, so `remove_tree` cannot remove them.
#pragma once

#include <string>
#include <vector>

#include <optional>
#include "image/store/store.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::image {

/// The folder behind `volume = NAME` in [[sandbox.mount]]. The first run to use it makes it, and fills it
/// with what the image has at that path.
std::string volume_folder(const storage::Account& account, const storage::SandboxName& name);
/// A missing one is fine.
Status remove_volume(const storage::Account& account, const storage::SandboxName& name);

/// A new image: the named sandbox's, with what its runs wrote as one more layer. It may be running. Each
/// member of `settings` replaces the one in the image's `config` (`Cmd`, `Env` and so on); it may be null.
Result<Image> commit(const Store& store, const storage::Account& account, const storage::SandboxName& name,
                     const Json& settings = {});

/// What a named sandbox's root stands on. Its folder holds this record, and an overlay's `upper` and `work`.
struct KeptRoot {
  std::string image;       ///< Its id.
  std::string reference;   ///< As it was first given.
  std::uint32_t user = 0;  ///< Who the caller is inside.
  std::uint32_t group = 0;
  std::string ids;  ///< `key_of` the map with which its files were made.
  std::vector<std::string>
      taint;  ///< Any file of it may be memory, so what tainted one run taints the later ones.

  void fields(Shape& shape) {
    shape.field("image", image);
    shape.field("reference", reference);
    shape.field("user", user);
    shape.field("group", group);
    shape.field("ids", ids);
    shape.field("taint", taint);
  }
};

/// `sandbox` is the folder of a named sandbox, here and below. Its lock must be held to change it.
std::string kept_root_folder(const std::string& sandbox);
Result<std::optional<KeptRoot>> read_kept_root(const std::string& sandbox);
Status write_kept_root(const std::string& state, const std::string& sandbox, const KeptRoot& root);
Status remove_kept_root(const std::string& sandbox);

/// A snapshot holds a root as this folder of the home, with the record and one layer in it.
inline constexpr std::string_view packed_root_name = ".cofferdam-root";

/// Makes that folder in `home`, if the sandbox has a root.
Status pack_kept_root(const std::string& sandbox, const std::string& home);

/// Takes that folder out of `home`, and makes it the sandbox's root; with none, the sandbox then has no root.
/// After an error the root is as it was. `taint` is added unless it is empty.
Status restore_kept_root(const std::string& state, const std::string& sandbox, const std::string& home,
                         const std::string& taint);

}  // namespace cofferdam::image
