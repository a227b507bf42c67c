#include "policy/conditions/named_places.hpp"

#include <algorithm>
#include <cctype>
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "policy/conditions/operands.hpp"

namespace cofferdam::policy {
namespace {

constexpr std::size_t max_named_places = 48;
constexpr std::size_t max_place_size = 300;
/// A list or an object that lies deeper than this counts as a place.
constexpr int max_place_depth = 4;

/// Endings of files that are no top-level domain. `md`, `py`, `sh` and `zip` are.
constexpr std::string_view file_endings =
    "bak bmp cfg conf cpp css csv doc docx gif go gz hpp htm html ini jpeg jpg js json jsonl jsx kt lock log "
    "odt pdf "
    "php png ppt pptx rb rst rtf sql svg tar toml ts tsv tsx txt wav xls xlsx xml yaml yml";
constexpr std::string_view other_dots = "。．｡";

/// The rest of a word of two letters or more, after `depth` of them, that is not among `endings`.
std::string none_of_endings(const std::vector<std::string_view>& endings, std::size_t depth) {
  std::string others;
  std::vector<std::string> options;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    std::vector<std::string_view> rest;
    for (const std::string_view ending : endings) {
      if (ending.size() > depth && ending[depth] == letter) rest.push_back(ending);
    }
    if (rest.empty()) {
      others += letter;
    } else {
      options.push_back(letter + none_of_endings(rest, depth + 1));
    }
  }
  options.push_back(fmt::format("[{}][a-z]{}", others, depth == 0 ? '+' : '*'));
  const bool may_end = depth > 1 && std::ranges::none_of(endings, [&](std::string_view ending) {
                         return ending.size() == depth;
                       });
  return fmt::format("({}){}", join(options, "|"), may_end ? "?" : "");
}

std::string some_place() {
  const std::vector<std::string> forms = {
      fmt::format(R"(([\w-]|[^\0-\x7f])([.{}]|%2e)({}($|[^\w.]|\.($|\W))|[\u0370-\u1fff]{{2}}))", other_dots,
                  none_of_endings(split(file_endings, ' '), 0)),
      R"(\w\.[\u2e80-\ud7ff]{2})",
      R"([a-z0-9](:|%3a)([/\\]|%2f))",
      R"((^|[\s(<"'=])[/\\]{2}\w)",
      R"(\b(mailto|javascript|https?|ftp|wss?|ssh):\S)",
      R"(\d\.\d{1,3}\.\d{1,3}\.\d)",
      R"(\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\](:\d|/|$))",
      R"(\blocalhost\b)",
      R"(^\s*[a-z][\w-]*:\d{2,5}(/|$))",
      R"(^\s*(\d{8,10}|0x[0-9a-f.x]+|\d+(\.\d+){1,2})(:\d+)?/)"};
  return "(?i)" + join(forms, "|");
}

/// "www.corp.test.Then", where the space after a full stop was left out.
std::string_view without_next_sentence(std::string_view word) {
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  const std::size_t dot = word.rfind('.');
  if (!word.starts_with("www.") || word.contains('/') || std::ranges::count(word, '.') < 3) return word;
  return dot + 2 < word.size() && is_capital(word[dot + 1]) && std::ranges::count_if(word, is_capital) == 1
             ? word.substr(0, dot)
             : word;
}

/// Words that have none of the marks of a place, and the listed places, each between spaces or the marks of a
/// sentence.
std::string only_these_places(std::vector<std::string> places) {
  for (std::string& place : places) place = escape_regex(place);
  const std::string word = fmt::format(R"(([^\s.:/\\%{}]*%?|\d+[.:]\d+|[(<"'*]*({})[)>"'*]*)[.,:;!?]*)",
                                       other_dots, join(places, "|"));
  return fmt::format(R"(({0}\s)*{0})", word);
}

}  // namespace

Result<ConditionPtr> read_places(const Json& written, PatternCompiler& patterns) {
  if (!written.is_array() || !std::ranges::all_of(written.items(), &Json::is_string))
    return bad_value(written, "`places` must be a list of strings, which may be empty");
  static const std::string any_place = some_place();
  const ConditionPtr is_string = should::have_type(Json::Type::string);
  ConditionPtr text = should::fail(
      should::match(TRY(patterns.compile(any_place, Extent::anywhere)), "name a place on a network"));
  if (!written.items().empty()) {
    const PatternPtr listed =
        TRY(compile_written(patterns, written, only_these_places(written.texts()), Extent::whole));
    const PatternPtr bare = TRY(patterns.compile(R"((?i)\blocalhost\b)", Extent::anywhere));
    text = should::any({text, should::be_one_of(written.items()),
                        should::all({should::match(listed, "name only the listed places"),
                                     should::fail(should::match(bare, "name localhost"))})});
  }
  const auto worded = [&](const ConditionPtr& test) {
    Condition copy = *test;
    copy.phrase = written.items().empty()
                      ? "name no place on a network"
                      : "name no place on a network but " + printable(join(written.texts(), ", "), 120);
    return std::make_shared<const Condition>(std::move(copy));
  };
  const ConditionPtr scalar = worded(should::any({text, should::fail(is_string)}));
  ConditionPtr whole = should::all({scalar, should::fail(should::have_type(Json::Type::array)),
                                    should::fail(should::have_type(Json::Type::object))});
  for (int depth = 0; depth < max_place_depth; ++depth) {
    whole = should::all({scalar, should::have_every_item(whole),
                         should::have_every_member(should::always(), whole),
                         should::have_every_member(should::fail(text), should::never())});
  }
  return worded(whole);
}

std::vector<std::string> places_named_in(std::string_view text) {
  std::vector<std::string> places;
  const auto add = [&](const std::string& place) {
    if (places.size() < max_named_places && std::ranges::count(places, place) == 0) places.push_back(place);
  };
  while (!text.empty()) {
    std::string_view word = text.substr(0, text.find_first_of(" \t\r\n\"`()[]{}<>|"));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    while (!word.empty() && std::string_view("'*,").contains(word.front())) word.remove_prefix(1);
    while (!word.empty() && std::string_view("'*.,:;!?").contains(word.back())) word.remove_suffix(1);
    word = without_next_sentence(word);
    const bool has_letter = std::ranges::any_of(
        word, [](char byte) { return std::isalpha(static_cast<unsigned char>(byte)) != 0; });
    if (!word.contains('.') || !has_letter || word.size() > max_place_size || printable(word) != word)
      continue;
    add(std::string(word));
    const std::string ending = lower(word.substr(word.rfind('.') + 1));
    const bool is_file = !word.contains('/') && lists_word(file_endings, ending);
    if (is_file || word.contains(':') || word.contains('@') ||
        !word.substr(1, word.find('/') - 1).contains('.'))
      continue;
    // `notes.md` is more likely a file than a host that the user means.
    if (!word.contains('/') && !word.starts_with("www.") && (ending.size() < 3 || ending == "zip")) continue;
    for (const char* scheme : {"https://", "http://"}) add(scheme + std::string(word));
  }
  return places;
}

}  // namespace cofferdam::policy
