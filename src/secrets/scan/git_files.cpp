#include "secrets/scan/git_files.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "secrets/decode/decompressor.hpp"
#include "secrets/decode/git_index.hpp"

namespace cofferdam::secrets {
namespace {

void skip_git_size(GitBytes& input) {
  while ((input.number(1) & 0x80) != 0) {
  }
}

/// The id of a split index's shared part, and then its bitmaps. Empty if it is not split.
GitBytes index_link(const IndexFile& index) {
  for (const auto& [name, whole] : index.extensions) {
    if (name == "link") return {whole.substr(8)};
  }
  return {};
}

/// Takes an EWAH bitmap off the front, and lists its set bits below `count`.
std::vector<std::size_t> take_bitmap(GitBytes& input, std::size_t count) {
  input.take(4);
  GitBytes words{input.take(input.number(4) * 8)};
  input.take(4);
  std::vector<std::size_t> bits;
  for (std::size_t at = 0; !words.rest.empty() && at < count;) {
    const std::uint64_t marker = words.number(8);
    const std::size_t run_end = std::min<std::uint64_t>(count, at + (marker >> 1 & UINT32_MAX) * 64);
    for (; (marker & 1) != 0 && at < run_end; ++at) bits.push_back(at);
    at = run_end;
    for (std::uint64_t literals = marker >> 33; literals > 0 && !words.rest.empty(); --literals) {
      const std::uint64_t word = words.number(8);
      for (int bit = 0; bit < 64; ++bit, ++at) {
        if ((word >> bit & 1) != 0 && at < count) bits.push_back(at);
      }
    }
  }
  return bits;
}

std::optional<std::string> inflate_object(std::string_view bytes, std::size_t limit) {
  const auto decompressor = Decompressor::make(Coding::deflate, Decompressor::After::other);
  for (std::string whole;;) {
    const Result<std::string_view> piece = decompressor->read(bytes);
    if (!piece || piece->size() > limit - whole.size()) return std::nullopt;
    if (piece->empty()) return decompressor->complete() ? std::optional(std::move(whole)) : std::nullopt;
    whole += *piece;
  }
}

std::optional<std::string> apply_git_delta(std::string_view base, std::string_view delta, std::size_t limit) {
  GitBytes input{delta};
  skip_git_size(input);
  skip_git_size(input);
  std::string result;
  while (!input.rest.empty()) {
    const std::uint64_t order = input.number(1);
    std::string_view piece;
    if ((order & 0x80) == 0) {
      piece = input.take(order);
    } else {
      std::uint64_t operands = 0;  // Four bytes of offset, then three of size; only those that are flagged.
      for (int at = 0; at < 7; ++at) operands |= (order >> at & 1) != 0 ? input.number(1) << (8 * at) : 0;
      const std::uint64_t offset = operands & UINT32_MAX;
      if (offset > base.size()) return std::nullopt;
      piece = base.substr(offset, operands >> 32 != 0 ? operands >> 32 : 0x10000);
    }
    if (input.overrun || piece.size() > limit - result.size()) return std::nullopt;
    result += piece;
  }
  return result;
}

std::optional<std::uint64_t> offset_in_pack(std::string_view index, std::string_view id) {
  constexpr std::size_t ids_at = 8 + 256 * 4;
  constexpr std::uint64_t is_large = 0x80000000;
  if (!index.starts_with("\377tOc") || git_number_at(index, 4, 4) != 2) return std::nullopt;
  const std::uint64_t count = git_number_at(index, ids_at - 4, 4);
  const std::uint64_t offsets_at = ids_at + count * (id.size() + 4);
  if (offsets_at + count * 4 > index.size()) return std::nullopt;
  const auto id_at = [&](std::uint64_t place) { return index.substr(ids_at + place * id.size(), id.size()); };
  std::uint64_t low = 0;
  for (std::uint64_t high = count; low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    id_at(middle) < id ? low = middle + 1 : high = middle;
  }
  if (low == count || id_at(low) != id) return std::nullopt;
  const std::uint64_t offset = git_number_at(index, offsets_at + low * 4, 4);
  return offset < is_large ? offset
                           : git_number_at(index, offsets_at + count * 4 + (offset - is_large) * 8, 8);
}

}  // namespace

std::optional<std::string> shared_index_id(std::string_view index) {
  const std::optional<IndexFile> file = open_index(index);
  const std::string_view id = file ? index_link(*file).take(file->id_size) : "";
  return id.empty() ? std::nullopt : std::optional<std::string>(id);
}

std::map<std::string, std::string> blob_ids(std::string_view index, std::string_view shared,
                                            const std::set<std::string, std::less<>>& paths) {
  std::map<std::string, std::string> ids;
  const std::optional<IndexFile> file = open_index(index);
  if (!file) return ids;
  std::vector<std::string_view> replacements;
  file->each_entry([&](const IndexEntry& entry) {
    if (entry.path.empty()) replacements.push_back(entry.id);
    if (paths.contains(entry.path)) ids.emplace(entry.path, entry.id);
  });
  GitBytes link = index_link(*file);
  const std::optional<IndexFile> base = link.take(file->id_size).empty() ? std::nullopt : open_index(shared);
  if (!base) return ids;

  // A split index says which entries of the shared one are gone, and which are replaced by its nameless ones.
  const std::size_t count = git_number_at(shared, 8, 4);
  const std::vector<std::size_t> deleted = take_bitmap(link, count);
  const std::vector<std::size_t> replaced = take_bitmap(link, count);
  std::size_t next = 0;
  base->each_entry([&](const IndexEntry& entry) {
    const std::size_t place = next++;
    if (!paths.contains(entry.path) || std::ranges::binary_search(deleted, place)) return;
    const auto rank = static_cast<std::size_t>(std::ranges::lower_bound(replaced, place) - replaced.begin());
    const bool is_replaced = rank < std::min(replaced.size(), replacements.size()) && replaced[rank] == place;
    ids.emplace(entry.path, is_replaced ? replacements[rank] : entry.id);
  });
  return ids;
}

std::optional<std::string> loose_blob(std::string_view file, std::size_t limit) {
  constexpr std::size_t max_header = 32;
  const std::optional<std::string> object = inflate_object(file, limit + max_header);
  if (!object || !object->starts_with("blob ")) return std::nullopt;
  return object->substr(object->find('\0') + 1);
}

std::optional<std::string> packed_blob(std::string_view pack_index, std::string_view pack,
                                       std::string_view id, std::size_t limit) {
  constexpr std::uint64_t blob = 3;
  constexpr std::uint64_t offset_delta = 6;
  constexpr std::uint64_t named_delta = 7;
  constexpr std::size_t max_chain = 4095;  // Git's own.
  std::vector<std::string_view> deltas;
  std::optional<std::string> content;
  for (std::optional<std::uint64_t> at = offset_in_pack(pack_index, id); !content;) {
    if (!at || *at >= pack.size() || deltas.size() > max_chain) return std::nullopt;
    GitBytes input{pack.substr(*at)};
    const std::uint64_t type = git_number_at(pack, *at, 1) >> 4 & 7;
    skip_git_size(input);
    if (type == offset_delta || type == named_delta) {
      at = type == offset_delta ? *at - input.distance() : offset_in_pack(pack_index, input.take(id.size()));
      deltas.push_back(input.rest);
      continue;
    }
    if (type == blob) content = inflate_object(input.rest, limit);
    if (!content) return std::nullopt;
  }
  std::size_t budget = 16 * limit;
  for (; content && !deltas.empty(); deltas.pop_back()) {
    const std::optional<std::string> delta = inflate_object(deltas.back(), limit);
    if (!delta || content->size() + delta->size() > budget) return std::nullopt;
    budget -= content->size() + delta->size();
    content = apply_git_delta(*content, *delta, limit);
  }
  return content;
}

}  // namespace cofferdam::secrets
