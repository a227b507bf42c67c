#include "sandbox/protocol/contents.hpp"

#include <algorithm>

#include "base/ipc/messages.hpp"

namespace cofferdam::sandbox::protocol {

Result<ContentItem> take_content(const Channel& channel) {
  auto item = take<ContentItem>(channel);
  if (!item) return item.error().code == EPIPE ? fail("the content broke off") : Failure(item.error());
  if (auto* piece = std::get_if<Piece>(&item->body)) {
    if (piece->size > max_piece) return fail("a piece of the content is too long");
    while (piece->bytes.size() < piece->size) {
      const std::string more = TRY(read_some(channel.fd(), piece->size - piece->bytes.size()));
      if (more.empty()) return fail("the content broke off");
      piece->bytes += more;
    }
  }
  return std::move(item->body);
}

Status post_pieces(const Channel& channel, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, max_piece);
    TRY(post(channel, Piece{static_cast<std::uint32_t>(piece.size())}));
    TRY(write_all(channel.fd(), piece));
    bytes.remove_prefix(piece.size());
  }
  return {};
}

}  // namespace cofferdam::sandbox::protocol
