// Whatever a layer holds, unpacking it makes nothing beside its folder, and no device but a whiteout. No path
// that is looked up in it leads out.

#include <fcntl.h>
#include <ftw.h>

#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "base/os/files.hpp"
#include "base/os/memory_file.hpp"
#include "base/text/path.hpp"
#include "image/layers/archive.hpp"
#include "image/layers/view.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const auto blob = memory_file({reinterpret_cast<const char*>(data), size});
  const auto folder = TempFolder::make("/dev/shm");
  if (!blob || !folder || !make_folders(folder->path() + "/layer")) std::abort();
  std::ignore = image::unpack_layer(blob->get(), open_file(folder->path() + "/layer", O_PATH).value().get());

  const auto is_device = [](const char* /*path*/, const struct stat* status, int kind, FTW* /*place*/) {
    return kind != FTW_NS && (S_ISBLK(status->st_mode) || (S_ISCHR(status->st_mode) && status->st_rdev != 0))
               ? 1
               : 0;
  };
  if (list_folder(folder->path()).value().size() != 1 ||
      nftw(folder->path().c_str(), is_device, 16, FTW_PHYS) == 1)
    std::abort();
  const std::string layer = folder->path() + "/layer";
  for (const FolderEntry& entry : list_folder(layer).value()) {
    const auto found = image::locate_in_layers({layer}, entry.name + "/passwd");
    if (found && !is_within(real_path(*found).value(), layer)) std::abort();
  }
  return 0;
}
