// What outlasts a run of an image: a named sandbox's writable root, and volumes. Their files belong to
// subordinate ids, so `remove_tree` cannot remove them.
#pragma once

#include <string>
#include <vector>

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

}  // namespace cofferdam::image
