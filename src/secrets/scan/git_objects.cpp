#include "secrets/scan/git_objects.hpp"

#include <algorithm>
#include <string>

#include "secrets/decode/decompressor.hpp"
#include "secrets/detect/rules.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::size_t pack_header_size = 12;
constexpr int pack_offset_delta = 6;
constexpr int pack_named_delta = 7;

/// Each byte of such a number but the last has its top bit set.
void skip_pack_number(std::string_view& bytes) {
  const auto* last = std::ranges::find_if(bytes, [](char byte) { return (byte & 0x80) == 0; });
  bytes.remove_prefix(std::min(static_cast<std::size_t>(last - bytes.begin()) + 1, bytes.size()));
}

class ObjectSearch {
 public:
  ObjectSearch(const std::vector<std::string_view>& values, std::uint64_t budget)
      : values_(values), budget_(budget) {
    for (const std::string_view value : values) overlap_ = std::max(overlap_, value.size());
  }

  void look_at(std::string_view text) {
    for (const std::string_view value : values_) {
      if (!value.empty() && rules::find_text(text, value) != text.npos &&
          std::ranges::count(found, value) == 0)
        found.push_back(value);
    }
  }

  /// Takes one compressed object off the front.
  bool inflate(std::string_view& bytes) {
    const auto decompressor = Decompressor::make(Coding::deflate, Decompressor::After::other);
    window_.clear();
    for (;;) {
      const Result<std::string_view> piece = decompressor->read(bytes);
      if (!piece || piece->size() > budget_) return false;
      if (piece->empty()) return decompressor->complete();
      budget_ -= piece->size();
      window_.erase(0, window_.size() - std::min(window_.size(), overlap_));
      look_at(window_ += *piece);
    }
  }

  /// `name_size` is that of the repository's hash, which also ends the pack.
  bool unpack(std::string_view bytes, std::size_t name_size) {
    if (bytes.size() < pack_header_size + name_size) return false;
    bytes = bytes.substr(pack_header_size, bytes.size() - pack_header_size - name_size);
    while (!bytes.empty()) {
      const int type = (bytes.front() >> 4) & 7;
      skip_pack_number(bytes);
      if (type == pack_offset_delta) skip_pack_number(bytes);
      if (type == pack_named_delta) bytes.remove_prefix(std::min(name_size, bytes.size()));
      if (!inflate(bytes)) return false;
    }
    return true;
  }

  std::vector<std::string_view> found;

 private:
  const std::vector<std::string_view>& values_;
  std::uint64_t budget_;
  std::size_t overlap_ = 0;
  std::string window_;
};

}  // namespace

bool is_git_object_folder(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return (name.size() == 2 || name == "pack") && path.contains(".git/") &&
         path.substr(0, path.size() - name.size()).ends_with("/objects/");
}

GitSearch search_git_objects(std::string_view file, const std::vector<std::string_view>& values,
                             std::uint64_t budget) {
  constexpr std::size_t sha1_size = 20;
  constexpr std::size_t sha256_size = 32;
  ObjectSearch search(values, budget);
  search.look_at(file);
  const bool whole = file.starts_with("PACK")
                         ? search.unpack(file, sha1_size) || search.unpack(file, sha256_size)
                         : search.inflate(file);
  return {std::move(search.found), whole};
}

}  // namespace cofferdam::secrets
