#include "secrets/scan/git_files.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "secrets/decode/decompressor.hpp"

namespace cofferdam::secrets {
namespace {

/// Takes bytes from the front. Reading past the end gives less, and is remembered.
struct GitBytes {
  std::string_view rest;
  bool overrun = false;

  std::string_view take(std::uint64_t count) {
    overrun = overrun || count > rest.size();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }
  /// Big-endian.
  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    for (const char byte : take(size)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }
  /// The "offset encoding".
  std::uint64_t distance() {
    std::uint64_t byte = number(1);
    std::uint64_t value = byte & 0x7f;
    while ((byte & 0x80) != 0) value = (value + 1) << 7 | ((byte = number(1)) & 0x7f);
    return value;
  }
  void skip_size() {
    while ((number(1) & 0x80) != 0) {
    }
  }
};

std::uint64_t git_number_at(std::string_view bytes, std::uint64_t at, std::size_t size) {
  return GitBytes{bytes.substr(std::min<std::uint64_t>(at, bytes.size()))}.number(size);
}

struct IndexLink {
  std::string_view id;
  std::string_view bitmaps;
};
using IndexVisitor = std::function<void(std::string_view path, std::string_view id)>;

/// Nothing unless the file adds up with ids of this size, which it does not state.
std::optional<IndexLink> walk_index(std::string_view bytes, std::size_t id_size, const IndexVisitor& visit) {
  constexpr std::uint64_t has_more_flags = 0x4000;
  constexpr std::size_t stat_size = 40;
  GitBytes input{bytes};
  if (input.take(4) != "DIRC") return std::nullopt;
  const std::uint64_t version = input.number(4);
  if (version < 2 || version > 4) return std::nullopt;
  std::string path;
  for (std::uint64_t left = input.number(4); left > 0 && !input.overrun; --left) {
    const std::size_t start = input.rest.size();
    input.take(stat_size);
    const std::string_view id = input.take(id_size);
    if ((input.number(2) & has_more_flags) != 0) input.take(2);
    path.resize(version == 4 ? path.size() - std::min<std::uint64_t>(input.distance(), path.size()) : 0);
    path += input.take(input.rest.find('\0'));
    input.take(1);
    if (version != 4) input.take((8 - (start - input.rest.size()) % 8) % 8);
    visit(path, id);
  }
  IndexLink link;
  while (!input.overrun && input.rest.size() > id_size) {
    const std::string_view name = input.take(4);
    GitBytes extension{input.take(input.number(4))};
    if (name == "link") link = {extension.take(id_size), extension.rest};
  }
  return input.overrun || input.rest.size() != id_size ? std::nullopt : std::optional(link);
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
  input.skip_size();
  input.skip_size();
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
  for (const std::size_t id_size : {20, 32}) {
    if (const auto link = walk_index(index, id_size, [](std::string_view, std::string_view) {}))
      return link->id.empty() ? std::nullopt : std::optional<std::string>(link->id);
  }
  return std::nullopt;
}

std::map<std::string, std::string> blob_ids(std::string_view index, std::string_view shared,
                                            const std::set<std::string, std::less<>>& paths) {
  for (const std::size_t id_size : {20, 32}) {
    std::map<std::string, std::string> ids;
    std::vector<std::string_view> replacements;
    const auto link = walk_index(index, id_size, [&](std::string_view path, std::string_view id) {
      if (path.empty()) replacements.push_back(id);
      if (paths.contains(path)) ids.emplace(path, id);
    });
    if (!link) continue;
    if (link->id.empty()) return ids;

    // A split index says which entries of the shared one are gone, and which are replaced by its nameless
    // ones.
    const std::size_t count = std::min<std::uint64_t>(git_number_at(shared, 8, 4), shared.size());
    GitBytes bitmaps{link->bitmaps};
    const std::vector<std::size_t> deleted = take_bitmap(bitmaps, count);
    const std::vector<std::size_t> replaced = take_bitmap(bitmaps, count);
    std::size_t next = 0;
    walk_index(shared, id_size, [&](std::string_view path, std::string_view id) {
      const std::size_t place = next++;
      if (!paths.contains(path) || std::ranges::binary_search(deleted, place)) return;
      const auto rank =
          static_cast<std::size_t>(std::ranges::lower_bound(replaced, place) - replaced.begin());
      const bool is_replaced =
          rank < std::min(replaced.size(), replacements.size()) && replaced[rank] == place;
      ids.emplace(path, is_replaced ? replacements[rank] : id);
    });
    return ids;
  }
  return {};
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
    input.skip_size();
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
