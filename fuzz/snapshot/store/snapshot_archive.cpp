// Whatever an archive holds, unpacking it makes nothing outside the home, and nothing but plain files, links
// and folders inside.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "snapshot/store/archive.hpp"
#include "snapshot/store/unpacker.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const Fd input(::memfd_create("archive", 0));
  const auto folder = TempFolder::make("/dev/shm");
  if (!folder || ::pwrite(input.get(), data, size, 0) != static_cast<ssize_t>(size)) std::abort();
  auto unpacker = snapshot::Unpacker::into(folder->path() + "/home");
  std::ignore = snapshot::read_archive(input.get(), std::uint64_t{1} << 20, unpacker.value());

  auto tree = storage::Tree::open(real_path(folder->path()).value());
  const auto walked = tree->walk("", [&](const std::string& path, unsigned char /*type*/) {
    const storage::Node node = tree->node(path).value();
    const bool is_plain = node.type != storage::NodeType::other && node.type != storage::NodeType::pipe;
    if (!is_plain || node.mode > 0777 || (path != "home" && !path.starts_with("home/"))) std::abort();
    return true;
  });
  if (!walked) std::abort();
  return 0;
}
