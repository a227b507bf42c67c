// Few changes of bytes leave JSON well-formed, or the checksum of a tar header right. So where an input holds
// JSON, whole or at the end of a line, most changes are made to one of its values; and in a tar archive, to a
// member's name, kind or target.

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <span>

#include "support/fuzzing.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace cofferdam::fuzz {
namespace {

using Dice = std::minstd_rand;

constexpr auto edge_values = std::to_array<std::string_view>(
    {"null", "true", "false", "0", "-1", "1", "65536", "4294967296", "9223372036854775807",
     "-9223372036854775808", "18446744073709551615", "1e308", "0.5", "[]", "{}", R"("")"});
constexpr auto edge_texts = std::to_array<std::string_view>({"..",
                                                             "/..",
                                                             "../",
                                                             "/",
                                                             ".",
                                                             ":",
                                                             "*",
                                                             "\n",
                                                             "\x1b[2J",
                                                             "<script>",
                                                             "\"",
                                                             "\\",
                                                             "%2f",
                                                             {"\0", 1},
                                                             "9223372036854775807",
                                                             "-1"});

void list_values(Json& value, std::vector<Json*>& all) {
  all.push_back(&value);
  for (Json& item : value.items()) list_values(item, all);
  for (auto& [key, member] : value.members()) list_values(member, all);
}

std::string changed_text(std::string text, Dice& dice) {
  if (dice() % 2 == 0) {
    const std::size_t at = dice() % 2 == 0 ? text.size() : dice() % (text.size() + 1);
    return text.insert(at, edge_texts.at(dice() % edge_texts.size()));
  }
  const std::size_t size = text.size();
  text.resize(size + 32);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
  return text;
}

void change_value(Json& document, Dice& dice) {
  std::vector<Json*> all;
  list_values(document, all);
  const Json other = *all[dice() % all.size()];
  Json& value = *all[dice() % all.size()];
  const auto choice = dice() % 8;
  if (choice == 0) {
    value = other;
  } else if (choice > 1 && value.is_string()) {
    value = changed_text(value.text(), dice);
  } else if (choice > 1 && value.is_array()) {
    value.push(choice > 3 && !value.items().empty() ? value.items().front() : other);
  } else if (choice > 1 && !value.members().empty()) {
    const auto [key, member] = value.members()[dice() % value.members().size()];
    if (choice < 6) value.erase(key);
    if (choice > 3) value.set(changed_text(key, dice), member);
  } else {
    value = must(parse_json(edge_values.at(dice() % edge_values.size())));
  }
}

constexpr std::size_t tar_block = 512;

/// False if the block that the dice chose is no header.
bool change_tar_header(std::span<char> archive, Dice& dice) {
  if (archive.size() < tar_block) return false;
  const std::span<char> header =
      archive.subspan(dice() % (archive.size() / tar_block) * tar_block, tar_block);
  if (std::string_view(&header[257], 5) != "ustar") return false;
  constexpr std::size_t name = 0;
  constexpr std::size_t kind = 156;
  constexpr std::size_t target = 157;
  constexpr std::size_t width = 100;
  const auto text_at = [&](std::size_t at) { return std::string(&header[at], strnlen(&header[at], width)); };
  const auto choice = dice() % 8;
  if (choice == 0) {
    header[kind] = std::string_view("01234567xgLKS").at(dice() % 13);
  } else if (choice == 1) {
    header[dice() % tar_block] = static_cast<char>('0' + dice() % 8);
  } else {
    std::string text = changed_text(text_at(dice() % 2 == 0 ? name : target), dice);
    text.resize(width);
    std::ranges::copy(text, &header[choice % 2 == 0 ? name : target]);
  }
  const std::span<char> checksum = header.subspan(148, 8);
  std::ranges::fill(checksum, ' ');
  unsigned sum = 0;
  for (const char byte : header) sum += static_cast<unsigned char>(byte);
  std::ranges::copy(fmt::format("{:06o}", sum), checksum.begin());
  return true;
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  Dice dice(seed);
  for (int tries = 0; tries < 3; ++tries) {
    if (change_tar_header({reinterpret_cast<char*>(data), size}, dice)) return size;
  }
  const std::string_view input = as_text(data, size);
  const std::vector<std::string_view> lines = split(input, '\n');
  std::string_view part = input.starts_with("{\n") ? input : lines[dice() % lines.size()];
  part.remove_prefix(std::min(part.find_first_of("{["), part.size()));
  Json document = part.empty() || dice() % 4 == 0 ? Json() : parse_json(part).value_or(Json());
  if (document.is_null()) return LLVMFuzzerMutate(data, size, std::min(most, size + size / 4 + 16));

  change_value(document, dice);
  const std::string changed =
      std::string(input).replace(part.data() - input.data(), part.size(), document.dump());
  if (changed.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(changed, data);
  return changed.size();
}

}  // namespace cofferdam::fuzz
