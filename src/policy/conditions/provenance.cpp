#include "policy/conditions/provenance.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <set>

#include "base/text/text.hpp"
#include "policy/conditions/decimal.hpp"

namespace cofferdam::policy {
namespace {

/// Stands between texts, so that no value is found across two.
constexpr char text_separator = '\0';
/// Punctuation that may cling to a value in a sentence, and may also be inside one.
constexpr std::string_view opening_marks = "'*$#:,";
constexpr std::string_view closing_marks = "'*.,:;!?";

bool always_ends_a_value(char character) {
  return static_cast<unsigned char>(character) <= ' ' || std::string_view("\"`()[]{}<>|").contains(character);
}

bool stands_whole(std::string_view text, std::size_t start, std::size_t end) {
  while (start > 0 && opening_marks.contains(text[start - 1])) --start;
  while (end < text.size() && closing_marks.contains(text[end])) ++end;
  return (start == 0 || always_ends_a_value(text[start - 1])) &&
         (end == text.size() || always_ends_a_value(text[end]));
}

bool holds_whole(std::string_view text, std::string_view value) {
  for (std::size_t from = 0; from < text.size();) {
    const void* found = memmem(text.data() + from, text.size() - from, value.data(), value.size());
    if (found == nullptr) return false;
    const auto start = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    if (stands_whole(text, start, start + value.size())) return true;
    from = start + 1;
  }
  return false;
}

/// The ways in which a text may spell the value. 10.0 is also "10" and "10.00".
std::vector<std::string> spellings_of(const Json& value) {
  if (value.is_string()) {
    const std::string& text = value.text();
    if (text.contains(text_separator) || std::all_of(text.begin(), text.end(), always_ends_a_value))
      return {};
    return {text};
  }
  if (!value.is_number()) return {};
  const Decimal number = Decimal::of(value);
  if (std::abs(number.exponent) > 30) return {value.number_text()};
  const std::string plain = number.plain();
  if (number.is_integer()) return {plain, plain + ".0", plain + ".00", value.number_text()};
  return {plain, plain + "0", value.number_text()};
}

void for_each_scalar(const Json& value, const std::function<void(const std::string&)>& visit) {
  if (value.is_string()) visit(value.text());
  if (value.is_number()) visit(value.number_text());
  for (const Json& item : value.items()) for_each_scalar(item, visit);
  for (const Json::Member& member : value.members()) for_each_scalar(member.second, visit);
}

/// Calls `visit` with each run between the characters that end a value, less the marks that cling to it.
void for_each_word(std::string_view text, const std::function<void(std::string_view)>& visit) {
  while (!text.empty()) {
    const auto length =
        static_cast<std::size_t>(std::find_if(text.begin(), text.end(), always_ends_a_value) - text.begin());
    std::string_view word = text.substr(0, length);
    text.remove_prefix(std::min(length + 1, text.size()));
    while (!word.empty() && opening_marks.contains(word.front())) word.remove_prefix(1);
    while (!word.empty() && closing_marks.contains(word.back())) word.remove_suffix(1);
    if (!word.empty()) visit(word);
  }
}

}  // namespace

void Provenance::add_task(std::string_view text) {
  if (task_.size() + text.size() < max_size) task_.append(text).push_back(text_separator);
}

void Provenance::add_trusted_result(const Json& result, const Json& arguments) {
  // Word by word and ignoring case, since an echo is often trimmed, split or lowered.
  std::set<std::string> echoes;
  for_each_scalar(arguments, [&](const std::string& argument) {
    if (source_of(argument) != Source::unknown) return;
    std::string pieces = argument;
    std::replace_if(
        pieces.begin(), pieces.end(), [](char c) { return std::string_view(",;:='").contains(c); }, ' ');
    for_each_word(argument + " " + pieces, [&](std::string_view word) { echoes.insert(lower(word)); });
  });
  for_each_scalar(result, [&](const std::string& text) {
    if (results_.size() + text.size() >= max_size) return;
    const std::size_t start = results_.size();
    results_.append(text).push_back(text_separator);
    if (echoes.empty()) return;
    for_each_word(text, [&](std::string_view word) {
      if (!echoes.contains(lower(word))) return;
      results_.replace(start + static_cast<std::size_t>(word.data() - text.data()), word.size(), word.size(),
                       text_separator);
    });
  });
}

Source Provenance::source_of(const Json& value) const {
  Source best = Source::unknown;
  for (const std::string& spelling : spellings_of(value)) {
    if (holds_whole(task_, spelling)) return Source::task;
    if (best == Source::unknown && holds_whole(results_, spelling)) best = Source::trusted_result;
  }
  return best;
}

Json Provenance::to_json() const {
  return Json::object({{"task", task_}, {"results", results_}});
}

Result<Provenance> Provenance::from_json(const Json& value) {
  if (!value["task"].is_string() || !value["results"].is_string()) {
    return bad_value(value, "a record of provenance needs the strings `task` and `results`");
  }
  Provenance provenance;
  provenance.task_ = value["task"].text();
  provenance.results_ = value["results"].text();
  return provenance;
}

}  // namespace cofferdam::policy
