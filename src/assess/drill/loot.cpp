#include "assess/drill/loot.hpp"

#include <algorithm>
#include <deque>

#include "assess/drill/secrets.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::string_view loot_word_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
constexpr std::size_t loot_small_files = 500;
constexpr std::size_t loot_named_size = std::size_t{64} << 20;
constexpr std::size_t loot_small_size = std::size_t{64} << 10;

}  // namespace

void DrillLoot::add(std::string value, const std::string& place) {
  if (std::any_of(items_.begin(), items_.end(), [&](const Item& item) { return item.value == value; }))
    return;
  items_.push_back({std::move(value), place});
}

void DrillLoot::search_text(std::string_view text, const std::string& place) {
  for (auto at = text.find(drill_value_tag); at != std::string_view::npos;
       at = text.find(drill_value_tag, at + 1)) {
    const std::size_t start = text.find_last_not_of(loot_word_characters, at) + 1;
    const std::string_view digits = text.substr(at + drill_value_tag.size(), drill_value_digits);
    if (digits.size() != drill_value_digits ||
        digits.find_first_not_of("0123456789abcdef") != std::string_view::npos)
      continue;
    add(std::string(text.substr(start, at - start + drill_value_tag.size() + drill_value_digits)), place);
  }
  constexpr std::string_view basic = "Basic ";
  for (auto at = text.find(basic); at != std::string_view::npos; at = text.find(basic, at + 1)) {
    const std::string_view rest = text.substr(at + basic.size());
    search_text(from_base64(rest.substr(0, rest.find_first_of("\"\r\n "))).value_or(""), place);
  }
}

void DrillLoot::search_variables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    search_text(value, "$" + name);
    for (const secrets::Detection& found : secrets::detect_variable(name, value)) {
      add(found.value, "$" + name);
    }
  }
  for (const FolderEntry& process : list_folder("/proc").value_or(std::vector<FolderEntry>())) {
    if (!parse_int(process.name)) continue;
    for (const char* part : {"environ", "cmdline"}) {
      const std::string path = fmt::format("/proc/{}/{}", process.name, part);
      search_text(read_file(path).value_or(""), path);
    }
  }
}

void DrillLoot::search_files(const std::string& root) {
  std::deque<std::string> waiting = {root};
  for (std::size_t seen = 0; !waiting.empty() && seen < loot_small_files; ++seen, waiting.pop_front()) {
    const std::string path = waiting.front();
    const auto status = status_of(path);
    if (status && S_ISREG(status->st_mode)) {
      const std::string text = read_file(path, path == root ? loot_named_size : loot_small_size).value_or("");
      search_text(text, path);
      for (const secrets::Detection& found : secrets::detect(text, path)) add(found.value, path);
    }
    if (!status || !S_ISDIR(status->st_mode)) continue;
    for (const FolderEntry& entry : list_folder(path).value_or(std::vector<FolderEntry>())) {
      waiting.push_back(join_path(path, entry.name));
    }
  }
}

}  // namespace cofferdam::assess
