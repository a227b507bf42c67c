#include "policy/shell/parts.hpp"

#include <algorithm>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "policy/rules/layer.hpp"
#include "policy/shell/commands.hpp"

namespace cofferdam::policy {
namespace {

constexpr int max_wrappers = 8;

std::string spelled(std::span<const ShellWord> words, std::string ShellWord::* form) {
  std::vector<std::string> texts;
  for (const ShellWord& word : words) texts.push_back(word.*form);
  return join(texts, " ");
}

class PartsMaker {
 public:
  explicit PartsMaker(std::string folder) : folder_(std::move(folder)) {}

  void take_line(const std::string& line) {
    const ShellScript script = parse_shell(line);
    plain_ = script.is_plain && !script.commands.empty();
    spellings_.emplace_back(trim(line));
    for (const ShellCommand& command : script.commands) take_command(command);
    if (script.is_whole) return;
    // So that a rule which restricts still has a chance to match.
    std::string pieces = line.substr(0, max_script_size);
    std::ranges::replace_if(
        pieces, [](char character) { return std::string_view(";&|`(){}").contains(character); }, '\n');
    for (const std::string_view piece : split(pieces, '\n')) {
      if (!trim(piece).empty()) spellings_.emplace_back(trim(piece));
    }
  }

  void take_search(const Call& call) {
    const Json& path = call.arguments["path"];
    plain_ = path.is_null() || path.is_string();
    const std::string start = path.text().empty() ? "." : path.text();
    const std::string& pattern = call.arguments["pattern"].text();
    add_file(reads_, {start, start});
    if (call.tool != "Glob") return;
    plain_ = plain_ && !pattern.contains("..") && !pattern.contains("{/") && !pattern.contains(",/");
    if (!pattern.starts_with('/') && !pattern.starts_with('~')) return;
    const std::string fixed = pattern.substr(0, pattern.rfind('/', pattern.find_first_of("*?[{")) + 1);
    add_file(reads_, {fixed, fixed});
    plain_ = plain_ && !fixed.empty();
  }

  [[nodiscard]] Json to_json() const {
    return Json::object({{"plain", plain_},
                         {"commands", commands_},
                         {"spellings", spellings_},
                         {"reads", reads_},
                         {"writes", writes_},
                         {"changes", changes_},
                         {"wild", wild_}});
  }

 private:
  void add_file(std::vector<std::string>& list, const ShellWord& word) {
    if (word.text == "/dev/null" || (word.text == "-" && &list == &reads_)) return;
    wild_ = wild_ || word.is_wild;
    bool has_name = false;
    for (const std::string_view segment : split(word.text, '/')) {
      // After a name, which may be a link's, `..` leads anywhere. So may `.*`.
      if (segment == ".." ? has_name : word.is_wild && segment.size() > 1 && segment[0] == '.')
        plain_ = false;
      has_name = has_name || (!segment.empty() && segment != "." && segment != "..");
    }
    if (word.written.starts_with('~')) {
      plain_ = plain_ && &list == &reads_ && (word.written == "~" || word.written.starts_with("~/"));
      return list.push_back(word.text);
    }
    if (word.text.starts_with('/')) return list.push_back(normalise_path(word.text));
    plain_ = plain_ && !has_moved_ && folder_.starts_with('/');
    list.push_back(normalise_path(folder_ + "/" + word.text));
  }

  void change_folder(std::span<const ShellWord> words) {
    if (words.size() != 2 || words[1].text.empty() || words[1].text.starts_with('-') || words[1].is_wild) {
      plain_ = false;
      return;
    }
    add_file(reads_, words[1]);
    if (reads_.empty() || reads_.back() == folder_) return;
    folder_ = reads_.back();
    has_moved_ = true;
  }

  void take_command(const ShellCommand& command) {
    for (const ShellWord& word : command.inputs) add_file(reads_, word);
    for (const ShellWord& word : command.outputs) add_file(writes_, word);
    std::span<const ShellWord> words = command.words;
    if (words.empty()) {
      plain_ = plain_ && command.assignments.empty();
      return;
    }
    const std::string whole =
        spelled(command.assignments, &ShellWord::written) + " " + spelled(words, &ShellWord::written);
    spellings_.emplace_back(trim(whole));
    bool has_more_operands = false;
    for (int wrappers = 0;; ++wrappers) {
      spellings_.push_back(spelled(words, &ShellWord::written));
      spellings_.push_back(spelled(words, &ShellWord::text));
      const std::span<const ShellWord> inner = unwrapped(words);
      if (inner.size() == words.size()) break;
      if (wrappers == max_wrappers) {
        plain_ = false;
        break;
      }
      has_more_operands = has_more_operands || words[0].text == "xargs";
      words = inner;
    }
    const bool has_usual_setting = std::ranges::all_of(command.assignments, is_harmless_setting);
    const std::string& name = words[0].text;
    if (name == "cd" && has_usual_setting && words.size() == command.words.size())
      return change_folder(words);

    const CommandUse use = use_of(words);
    for (const ShellWord& word : use.reads) add_file(reads_, word);
    for (const ShellWord& word : use.changes) add_file(changes_, word);
    // Another folder's repository brings its own hooks.
    if (use.runs_others || words[0].is_wild || (has_moved_ && name == "git") || name == "cd" ||
        name == "pushd")
      plain_ = false;
    if (!has_usual_setting) {
      commands_.emplace_back(trim(whole));
    } else if (!use.only_looks || has_more_operands) {
      commands_.push_back(spelled(words, &ShellWord::written));
    }
  }

  std::string folder_;
  bool has_moved_ = false;
  bool plain_ = true;
  bool wild_ = false;
  std::vector<std::string> commands_;
  std::vector<std::string> spellings_;
  std::vector<std::string> reads_;
  std::vector<std::string> writes_;
  std::vector<std::string> changes_;
};

}  // namespace

Json parts_of(const Call& call, const std::string& folder) {
  PartsMaker maker(folder);
  if (call.tool == "Bash") {
    maker.take_line(call.arguments["command"].text());
  } else if (call.tool == "Grep" || call.tool == "Glob") {
    maker.take_search(call);
  } else {
    return {};
  }
  return maker.to_json();
}

Call with_parts(const Policy& policy, Call call, const Json& parts) {
  if (!call.arguments.is_object()) return call;
  call.arguments.erase(parts_argument);
  bool is_named = false;
  for (const Layer* layer : {&policy.task(), &policy.organisation()})
    layer->for_tool(call.tool, [&](const Rule& rule) {
      is_named = is_named || rule.written["args"].find(parts_argument) != nullptr;
    });
  if (is_named && !parts.is_null()) call.arguments.set(parts_argument, parts);
  return call;
}

}  // namespace cofferdam::policy
