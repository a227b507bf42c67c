// A layer as a tar archive, and as a folder that an overlay can use. Both directions run in a confined
// worker; see owner.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include "base/json/record.hpp"

namespace cofferdam::image {

inline constexpr std::uint64_t max_layer_size = std::uint64_t{128} << 30;
inline constexpr std::size_t max_layer_entries = 5'000'000;
inline constexpr std::size_t max_layer_depth = 256;
/// Past the allowance, a layer may unpack to at most so many times its size.
inline constexpr std::uint64_t layer_allowance = std::uint64_t{512} << 20;
inline constexpr std::uint64_t max_layer_expansion = 500;

/// In an archive, this before a name deletes that file of the layers below, and the second name empties its
/// folder.
inline constexpr std::string_view whiteout_prefix = ".wh.";
inline constexpr std::string_view opaque_name = ".wh..wh..opq";
inline constexpr const char* opaque_attribute = "user.overlay.opaque";

/// Whether a layer may give a file this extended attribute. The overlay's own would redirect other files.
inline bool is_carried_attribute(std::string_view name) {
  return name == "security.capability" || (name.starts_with("user.") && !name.starts_with("user.overlay."));
}

struct Unpacked {
  std::string diff_id;  ///< "sha256:HEX" of the tar archive.
  std::uint64_t size = 0;

  void fields(Shape& shape) {
    shape.field("diff_id", diff_id);
    shape.field("size", size);
  }
};

/// Reads the file `blob`, plain or compressed, into the empty folder `root`. What is damaged or hostile is
/// bad input, and may leave part of itself there.
Result<Unpacked> unpack_layer(int blob, int root);

/// Writes an overlay's upper folder as a plain archive, without what a run has put there of its own.
Status pack_layer(int root, int output);

}  // namespace cofferdam::image
