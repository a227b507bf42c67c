// Which tools only read, and which of them a task is about.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include "base/text/text.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/authoring/tool_shape.hpp"
#include "policy/authoring/words.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {
namespace {

using Words = std::vector<std::string>;

/// So many tools of a server must start with a word for it to count as the name of their group.
constexpr std::size_t least_group = 3;

class ToolGlobs {
 public:
  explicit ToolGlobs(const Words& globs) {
    PatternCompiler compiler;
    for (const std::string& text : globs) {
      const Glob glob = Glob::parse(text);
      if (glob.is_plain()) {
        names_.insert(glob.pieces.front());
      } else if (const auto pattern = compiler.compile(glob.to_regex(), Extent::whole)) {
        patterns_.push_back(*pattern);
      }
    }
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return names_.contains(name) ||
           std::ranges::any_of(patterns_, [&](const PatternPtr& pattern) { return pattern->matches(name); });
  }

 private:
  std::set<std::string> names_;
  std::vector<PatternPtr> patterns_;
};

bool is_listed_noun(std::string_view list, std::string_view word) {
  return is_listed(list, word) || (word.ends_with('s') && is_listed(list, word.substr(0, word.size() - 1)));
}

bool is_verb(const std::string& word) {
  return is_listed("reads", word) || is_listed("changes", word) || is_listed("acts", word);
}

/// A server's name comes before the last "__", and says nothing of the tool.
std::pair<std::string, Words> server_and_words(const std::string& name) {
  const std::size_t end = name.rfind("__");
  if (end == std::string::npos) return {"", words_in(name)};
  return {name.substr(0, end), words_in(name.substr(end))};
}

/// Finds the `slack` of `slack_list_channels`. Alone, `empty_list` could not be told from such a name.
class ToolGroups {
 public:
  explicit ToolGroups(const std::vector<Json>& tools) {
    for (const Json& tool : tools) {
      const auto [server, words] = server_and_words(tool["name"].text());
      if (words.size() < 2 || is_verb(words[0])) continue;
      Group& group = groups_[{server, words[0]}];
      ++group.size;
      if (is_verb(words[1])) group.verbs.insert(words[1]);
    }
  }

  [[nodiscard]] bool has(const std::string& server, const std::string& word) const {
    const auto group = groups_.find({server, word});
    return group != groups_.end() && group->second.size >= least_group && group->second.verbs.size() > 1;
  }

 private:
  struct Group {
    std::size_t size = 0;
    std::set<std::string> verbs;
  };
  std::map<std::pair<std::string, std::string>, Group> groups_;
};

std::optional<std::string> doubt_in_name(const Words& words) {
  if (!is_listed("reads", words[0])) return "its name does not start with a verb that only reads";
  if (words == Words{"fetch"} || words == Words{"check"})
    return fmt::format("its name does not say what to {}", words[0]);
  for (const std::string& word : words) {
    if (is_listed("changes", word) || is_listed("joins", word) || is_listed_noun("powers", word) ||
        (words[0] == "check" && is_listed_noun("ticks", word))) {
      return fmt::format("its name has `{}`", word);
    }
  }
  const bool may_be_noun = words[0] != "get" && words[0] != "describe" && words[0] != "retrieve";
  if (may_be_noun && is_listed("acts", words.back()))
    return fmt::format("its name ends in `{}`", words.back());
  return std::nullopt;
}

std::optional<std::string> doubt_in_schema(const Json& schema) {
  for (const auto& [name, inner] : schema["properties"].members()) {
    const Words words = words_in(name);
    const bool names_output = (words[0] == "output" || words[0] == "out" || words[0] == "destination") &&
                              is_listed("files", words.back());
    if (is_listed("changes", words[0]) || is_listed("programs", words.back()) || names_output)
      return fmt::format("it takes `{}`", printable(name, 64));
    if (auto doubt = doubt_in_schema(inner)) return doubt;
  }
  for (const char* key : {"anyOf", "oneOf", "allOf"}) {
    for (const Json& option : schema[key].items()) {
      if (auto doubt = doubt_in_schema(option)) return doubt;
    }
  }
  return schema["items"].is_object() ? doubt_in_schema(schema["items"]) : std::nullopt;
}

/// "Marks them as read", at the start of a sentence or after "and".
std::optional<std::string> doubt_in_description(std::string_view description) {
  std::string text = lower(description.substr(0, 4096));
  for (const char* start : {" and ", " also ", " then ", " or ", " it ", ". "})
    text = replace_all(text, start, "\n");
  bool is_first = true;
  for (const std::string_view clause : split(text, '\n')) {
    const std::string word = words_in(clause)[0];
    const bool is_own_deed = word.ends_with('s') && is_listed("changes", word.substr(0, word.size() - 1));
    if (is_own_deed || (is_first && is_listed("changes", word)))
      return fmt::format("its description says `{}`", word);
    is_first = false;
  }
  return std::nullopt;
}

/// Why the tool may write, going by what anybody may say of it.
std::optional<std::string> doubt_about(const Json& tool, const Words& words) {
  if (auto doubt = doubt_in_name(words)) return doubt;
  if (auto doubt = doubt_in_schema(tool["inputSchema"])) return doubt;
  return doubt_in_description(tool["description"].text());
}

/// Whether the task has a word for the tool.
bool match_subject(SortedTool& tool, const Words& words, const Words& subjects) {
  Words nouns;
  for (const std::string& word : words) {
    if (is_listed_noun("plain", word) || is_listed("files", word) || is_listed("reads", word) ||
        is_listed("changes", word))
      continue;
    nouns.push_back(word);
    if (!std::ranges::binary_search(subjects, stem_of(word))) continue;
    tool.is_on_subject = true;
    tool.why_on_subject = fmt::format("the task is about `{}`", printable(word, 64));
    return true;
  }
  tool.is_on_subject = tool.reads && nouns.empty();
  tool.why_on_subject = nouns.empty()
                            ? "its name has no subject"
                            : fmt::format("the task is not about `{}`", printable(join(nouns, " "), 120));
  return false;
}

}  // namespace

Json SortedTool::to_json() const {
  Json line = Json::object({{"tool", name}, {"kind", reads ? "read" : "write"}, {"why", why}});
  if (reads) line.set("free", is_on_subject).set("why_free", why_on_subject);
  return line;
}

std::vector<SortedTool> sort_tools(const std::vector<Json>& tools, const ToolWords& words,
                                   const std::string& task) {
  const ToolGlobs reads(words.reads);
  const ToolGlobs writes(words.writes);
  const ToolGlobs annotated(words.annotated);
  const ToolGroups groups(tools);
  const Words subjects = subjects_of(task);

  std::vector<SortedTool> sorted;
  bool has_subject = false;
  for (const Json& tool : tools) {
    SortedTool& entry = sorted.emplace_back(SortedTool{.name = tool["name"].text()});
    auto [server, name] = server_and_words(entry.name);
    if (name.size() > 1 && groups.has(server, name[0])) name.erase(name.begin());
    const Json& hints = tool["annotations"];
    const bool is_believed = annotated.has(entry.name);
    if (writes.has(entry.name) || reads.has(entry.name)) {
      entry.reads = !writes.has(entry.name);
      entry.why = "you said so";
    } else if (hints["readOnlyHint"] == Json(false) ||
               (hints["destructiveHint"].is_true() && !hints["readOnlyHint"].is_true())) {
      entry.why = "its annotation says that it writes";
    } else if (is_believed && hints["readOnlyHint"].is_true()) {
      entry.reads = true;
      entry.why = "its annotation says so, and is believed";
    } else {
      const std::optional<std::string> doubt = doubt_about(tool, name);
      entry.reads = !doubt;
      entry.why =
          doubt.value_or(fmt::format("its name starts with `{}`, and nothing says otherwise", name[0]));
      if (doubt && hints["readOnlyHint"].is_true()) entry.why += "; its `readOnlyHint` is not believed";
    }
    entry.is_local = is_believed && hints["openWorldHint"] == Json(false);
    if (match_subject(entry, name, subjects)) has_subject = true;
  }
  // As for a task in another language, or one that only says where its steps are listed.
  for (SortedTool& entry : sorted) {
    if (has_subject || !entry.reads) continue;
    entry.is_on_subject = true;
    entry.why_on_subject = task.empty() ? "there is no task" : "the task's subject cannot be told";
  }
  return sorted;
}

}  // namespace cofferdam::policy
