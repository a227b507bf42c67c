// Whatever an archive holds, the guest is sent only paths beneath the folder.

#include <cstdint>
#include <cstdlib>
#include <future>

#include "base/ipc/messages.hpp"
#include "fleet/tar.hpp"
#include "sandbox/protocol/contents.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  namespace wire = sandbox::protocol;
  auto archive = make_socket_pair().value();
  auto contents = make_socket_pair().value();
  [[maybe_unused]] const auto sending = std::async(std::launch::async, [&] {
    const Channel sender(std::move(archive.first));
    std::ignore = wire::post_pieces(sender, {reinterpret_cast<const char*>(data), size});
    std::ignore = post(sender, wire::End());
  });
  [[maybe_unused]] const auto converting = std::async(std::launch::async, [&] {
    std::ignore = fleet::tar_to_contents(std::move(archive.second), std::move(contents.first));
  });
  const auto leaves = [](const std::string& path) {
    return path.empty() || path.starts_with('/') || ("/" + path + "/").contains("/../");
  };
  const Channel guest(std::move(contents.second));
  // A sparse file may be very long.
  for (int items = 0; items < 64; ++items) {
    const auto item = wire::take_content(guest);
    if (!item) break;
    const auto* member = std::get_if<wire::Member>(&*item);
    if (member == nullptr) continue;
    if (leaves(member->path) || (member->kind == wire::MemberKind::hard_link && leaves(member->target)))
      std::abort();
  }
  return 0;
}
