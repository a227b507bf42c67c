// Files on their way into or out of a sandbox: a `Member` for each, a `Piece` for each part of its content,
// and at last `End`. A stream with no `End` broke off, so a file that is cut short is never taken for whole.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/ipc/channel.hpp"
#include "base/json/record.hpp"

namespace cofferdam::sandbox::protocol {

inline constexpr std::size_t max_piece = std::size_t{256} << 10;
/// For `Channel::limit_messages`: two paths of the longest kind, written as hexadecimal.
inline constexpr std::size_t max_content_item = std::size_t{64} << 10;

enum class MemberKind { file, folder, symlink, hard_link, fifo, other };
constexpr auto enum_names(MemberKind /*kind*/) {
  return std::to_array<std::string_view>({"file", "folder", "symlink", "hard_link", "fifo", "other"});
}

struct Member {
  static constexpr std::string_view verb = "member";
  std::string path;  ///< Relative.
  MemberKind kind = MemberKind::file;
  std::uint32_t mode = 0;  ///< Without the kind's bits.
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::int64_t modified = 0;  ///< In seconds since 1970.
  std::uint64_t size = 0;
  std::string target;  ///< Of a symlink; or of a hard link, as an earlier member's path.

  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("kind", kind);
    shape.field("mode", mode);
    shape.field("user", user);
    shape.field("group", group);
    shape.field("modified", modified);
    shape.field("size", size);
    shape.field("target", target);
  }
};

/// That many raw bytes follow.
struct Piece {
  static constexpr std::string_view verb = "piece";
  std::uint32_t size = 0;
  std::string bytes;  ///< Filled in by `take_content`.

  void fields(Shape& shape) { shape.field("size", size); }
};

struct End {
  static constexpr std::string_view verb = "end";

  void fields(Shape& /*shape*/) {}
};

using ContentItem = std::variant<Member, Piece, End>;

Result<ContentItem> take_content(const Channel& channel);
/// As many pieces as `bytes` needs.
Status post_pieces(const Channel& channel, std::string_view bytes);

}  // namespace cofferdam::sandbox::protocol
