#include <optional>

#include <algorithm>
#include <array>
#include "base/text/lookalikes.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "policy/import/import.hpp"
#include "policy/pattern/pattern.hpp"
#include "policy/shell/parts.hpp"

namespace cofferdam::policy {
namespace {

/// `text` as a regular expression in which each run of stars is `star`.
std::string stars_as(std::string_view text, std::string_view star) {
  std::vector<std::string> pieces = Glob::parse(text).pieces;
  for (std::string& piece : pieces) piece = escape_regex(piece);
  return join(pieces, star);
}

/// Tools that Claude Code uses without asking.
constexpr auto unasked_tools = std::to_array<const char*>(
    {"Agent", "AskUserQuestion", "BashOutput", "EnterPlanMode", "KillShell", "ListMcpResourcesTool", "Task",
     "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch"});
constexpr auto editing_tools = std::to_array<const char*>({"Edit", "MultiEdit", "Write", "NotebookEdit"});
/// It asks about a change to these, whatever the rules allow.
constexpr const char* sensitive_path =
    R"((?i).*/\.(git|claude|vscode|idea|husky|gitconfig|gitmodules|bashrc|bash_profile|zshrc|zprofile|profile|ripgreprc|mcp\.json|claude\.json)(/.*)?)";

Json one_test(std::string_view key, Json operand) {
  return Json::object().set(key, std::move(operand));
}

std::string command_regex(std::string_view command, bool grants) {
  const bool is_prefix = command.ends_with(":*") || command.ends_with(" *");
  if (is_prefix) command.remove_suffix(2);
  const std::string regex = stars_as(command, ".*") + (is_prefix ? "( .*)?" : "");
  return grants ? "(?s)" + regex : replace_all(regex, " ", "\\s+");
}

/// A path in a command may start with `~`.
std::string with_tilde(const std::string& regex, const std::string& home, const std::string& slash) {
  const std::string start = replace_all(escape_regex(normalise_path(home)), "/", slash);
  return home.size() > 1 && regex.starts_with(start) ? "(~|" + start + ")" + regex.substr(start.size())
                                                     : regex;
}

/// The pattern is read as in .gitignore. Nothing if it uses a class or a negation.
std::optional<std::string> path_regex_of(std::string_view pattern, bool grants, const PathBases& bases) {
  if (pattern.find_first_of("[{!\\") != std::string_view::npos) return std::nullopt;
  // A restriction on one folder's name holds at any depth.
  const std::string_view name =
      !grants && pattern.ends_with("/**") ? pattern.substr(0, pattern.size() - 2) : pattern;
  std::string path = join_path(bases.working, pattern);
  if (pattern.starts_with("//")) {
    path = pattern.substr(1);
  } else if (pattern.starts_with('/') || pattern.starts_with("~/")) {
    path = (pattern[0] == '~' ? bases.home : bases.settings) + std::string(pattern.substr(pattern.find('/')));
  } else if (!name.substr(0, name.size() - 1).contains('/')) {
    path = join_path(bases.working, "**/" + std::string(pattern));
  }
  path = normalise_path(path);

  const std::string slash = grants ? "/" : R"(/(\.?/)*)";
  std::string regex;
  for (const std::string_view segment : split(path, '/')) {
    if (segment.empty()) continue;
    regex += segment == "**" ? "(/.*)?" : slash + replace_all(stars_as(segment, "[^/]*"), "\\?", "[^/]");
  }
  // A forbidden folder takes what is in it.
  if (!grants || pattern.ends_with('/')) regex += "(/.*)?";
  return with_tilde(regex, bases.home, slash);
}

/// A path that one of `regexes` takes, and that has no `..` segment.
Json granted_path(const std::vector<std::string>& regexes, bool is_changed) {
  Json options = Json::array();
  for (const std::string& regex : regexes) options.push(one_test("regex", regex));
  const std::string climbs = R"(.*/\.\.(/.*)?)";
  Json excluded = Json::array({one_test("regex", climbs)});
  if (is_changed) excluded.push(one_test("regex", sensitive_path));
  return one_test("any_of", std::move(options)).set("not", one_test("any_of", std::move(excluded)));
}

Json domain_condition(std::string_view domain, bool grants) {
  const std::string host = stars_as(domain, "[a-z0-9.-]+");
  const std::string regex = grants ? "(?i)https?://" + host + "(:[0-9]+)?([/?#].*)?"
                                   : R"((?i)\s*([a-z]+:[/\\]*)?([^/]*@)?)" + host + R"(\.?([:/\\?#\s].*)?)";
  return Json::object({{"regex", regex}});
}

class PermissionImporter {
 public:
  explicit PermissionImporter(const PathBases& bases) : bases_(bases) { add_folder(bases.working); }

  Status add(const std::string& effect, const Json& entry) {
    const std::string_view text = trim(entry.text());
    const std::size_t open = text.find('(');
    if (text.empty() || open == 0 || (open != std::string_view::npos && !text.ends_with(')'))) {
      return bad_value(entry, "{} is not `Tool` or `Tool(specifier)`", printable(entry.dump(), 120));
    }
    const std::string tool(text.substr(0, open));
    const std::string_view specifier =
        open == std::string_view::npos ? "" : text.substr(open + 1, text.size() - open - 2);
    const std::size_t first_rule = imported_.rules.items().size();
    const bool grants = effect == "allow";
    if (const std::string_view found = lookalike_in(specifier); !found.empty())
      note(text, fmt::format("it holds {}, so it misses the same words as they are typed", found));
    if (specifier.empty() || specifier == "*") {
      add_whole(effect, tool);
    } else if (!(grants ? grant(tool, specifier) : restrict(effect, tool, specifier))) {
      note(text, grants ? "the specifier has no counterpart, so the rule is left out"
                        : "the specifier has no counterpart, so the rule holds for the whole tool");
      if (!grants) add_whole(effect, tool);
    } else if (!grants && tool == "Read") {
      note(text,
           "a search of a folder above the path, and any program that is not known to read files, can still "
           "reach it");
    }
    for (std::size_t index = first_rule; !grants && index < imported_.rules.items().size(); ++index) {
      imported_.rules.items()[index].set(
          "reason", fmt::format("Claude Code's settings {} {}.", effect == "ask" ? "ask about" : "deny",
                                printable(text, 200)));
    }
    return {};
  }

  void add_folder(const std::string& folder) {
    const std::string path = normalise_path(folder.starts_with("~/")  ? bases_.home + folder.substr(1)
                                            : folder.starts_with('/') ? folder
                                                                      : join_path(bases_.working, folder));
    folders_.push_back(path == "/" ? "/.*" : with_tilde(escape_regex(path), bases_.home, "/") + "(/.*)?");
  }

  void note(std::string_view entry, std::string_view text) {
    imported_.not_carried.push_back(fmt::format("{}: {}", printable(entry, 120), text));
  }

  /// Adds what Claude Code allows by itself in `mode`.
  Imported finish(const std::string& mode) && {
    if (mode == "acceptEdits") {
      editable_.insert(editable_.end(), folders_.begin(), folders_.end());
      commands_.push(one_test("regex", "(?s)(cp|mkdir|mv|rm|rmdir|touch) .*"));
    } else if (mode == "bypassPermissions") {
      add_rule("allow", "*");
    } else if (!mode.empty() && mode != "default" && mode != "dontAsk") {
      note("defaultMode", "this mode has no counterpart, so the policy decides as the default mode does");
    }
    readable_.insert(readable_.end(), folders_.begin(), folders_.end());
    readable_.insert(readable_.end(), editable_.begin(), editable_.end());
    folders_.insert(folders_.end(), editable_.begin(), editable_.end());

    add_rule("allow", "Read", "file_path", granted_path(readable_, false));
    for (const char* tool : editing_tools) {
      if (!editable_.empty()) add_rule("allow", tool, path_argument_of(tool), granted_path(editable_, true));
    }
    Json fields =
        Json::object({{"plain", true}, {"reads", one_test("each", granted_path(readable_, false))}});
    const auto allow_parts = [&](const char* tool) {
      add_rule("allow", tool, parts_argument, one_test("fields", fields).set("other_fields", true));
    };
    allow_parts("Grep");
    allow_parts("Glob");
    fields.set("commands", one_test("each", one_test("any_of", commands_)));
    fields.set("writes", one_test("each", granted_path(editable_, true)));
    fields.set("changes", one_test("each", granted_path(folders_, true)));
    // Which files a wildcard takes is not known here.
    if (has_restricted_paths_) fields.set("wild", false);
    allow_parts("Bash");
    for (const char* tool : unasked_tools) add_rule("allow", tool);
    if (mode != "dontAsk")
      imported_.rules.push(Json::object({{"effect", "ask"}, {"tool", "*"}, {"fallback", true}}));
    return std::move(imported_);
  }

 private:
  static const char* path_argument_of(std::string_view tool) {
    return tool == "NotebookEdit" ? "notebook_path" : "file_path";
  }

  static bool edits(const std::string& tool) { return std::ranges::count(editing_tools, tool) > 0; }

  void add_rule(const std::string& effect, const std::string& tool, std::string_view argument = {},
                const Json& condition = {}) {
    Json rule = Json::object({{"effect", effect}, {"tool", tool}});
    if (!argument.empty()) rule.set("args", one_test(argument, condition));
    if (!argument.empty() && effect == "allow") rule.set("other_args", true);
    imported_.rules.push(std::move(rule));
  }

  void add_whole(const std::string& effect, const std::string& tool) {
    if (effect == "allow" && (tool == "Read" || tool == "Edit")) {
      (tool == "Read" ? readable_ : editable_).emplace_back("[/~].*");
    } else if (effect == "allow" && edits(tool)) {
      add_rule(effect, tool, path_argument_of(tool), granted_path({"/.*"}, true));
    } else if (tool == "Edit") {
      for (const char* name : editing_tools) add_rule(effect, name);
    } else {
      const bool is_server =
          tool.starts_with("mcp__") && tool.find("__", 5) == std::string::npos && !tool.ends_with('*');
      add_rule(effect, is_server ? tool + "__*" : tool);
    }
  }

  bool add_domain(const std::string& effect, const std::string& tool, std::string_view specifier) {
    if (tool != "WebFetch" || !specifier.starts_with("domain:")) return false;
    add_rule(effect, tool, "url",
             domain_condition(specifier.substr(specifier.find(':') + 1), effect == "allow"));
    return true;
  }

  bool grant(const std::string& tool, std::string_view specifier) {
    if (tool == "Bash") {
      commands_.push(one_test("regex", command_regex(specifier, true)));
      // A line that is given in full may be one that would be asked about.
      if (!specifier.contains('*')) add_rule("allow", tool, "command", specifier);
      return true;
    }
    // Claude Code looks at no path under another tool's name, such as `Write`.
    if (tool != "Read" && tool != "Edit") return add_domain("allow", tool, specifier);
    const std::optional<std::string> regex = path_regex_of(specifier, true, bases_);
    if (regex) (tool == "Read" ? readable_ : editable_).push_back(*regex);
    return regex.has_value();
  }

  void restrict_part(const std::string& effect, const char* tool, const char* list,
                     const std::string& regex) {
    add_rule(effect, tool, parts_argument,
             one_test("fields", one_test(list, one_test("each", one_test("regex", regex)))));
  }

  bool restrict(const std::string& effect, const std::string& tool, std::string_view specifier) {
    if (tool == "Bash") {
      restrict_part(effect, "Bash", "spellings", command_regex(specifier, false));
      return true;
    }
    if (tool != "Read" && !edits(tool)) return add_domain(effect, tool, specifier);
    const std::optional<std::string> regex = path_regex_of(specifier, false, bases_);
    if (!regex) return false;
    has_restricted_paths_ = true;
    // The glob takes every absolute path that has no `..` segment.
    const Json path =
        one_test("any_of", Json::array({one_test("regex", *regex), one_test("not", one_test("glob", "/*"))}));
    if (tool == "Read") {
      add_rule(effect, tool, "file_path", path);
      for (const char* reader : {"Bash", "Grep", "Glob"}) restrict_part(effect, reader, "reads", *regex);
      // What may not be read may not be changed either.
      if (effect != "forbid") return true;
    }
    for (const char* name : editing_tools) add_rule(effect, name, path_argument_of(name), path);
    for (const char* list : {"writes", "changes"}) restrict_part(effect, "Bash", list, *regex);
    return true;
  }

  const PathBases& bases_;
  Imported imported_;
  Json commands_ = Json::array();
  std::vector<std::string> folders_;  ///< Regular expressions, like the next two.
  std::vector<std::string> readable_;
  std::vector<std::string> editable_;
  bool has_restricted_paths_ = false;
};

}  // namespace

bool looks_like_claude_code(const Json& document) {
  const auto lists_texts = [&](std::string_view key) {
    return !document[key].texts().empty() && document[key].items()[0].is_string();
  };
  return document["permissions"].is_object() || lists_texts("allow") || lists_texts("ask") ||
         lists_texts("deny");
}

Result<Imported> import_claude_code(const Json& document, const PathBases& bases) {
  if (!looks_like_claude_code(document))
    return bad_value(document, "there is no `permissions` object to import");
  PermissionImporter importer(bases);
  const Json& permissions = document["permissions"].is_object() ? document["permissions"] : document;
  for (const auto& [key, list] : permissions.members()) {
    if (key == "defaultMode") continue;
    if (key != "allow" && key != "ask" && key != "deny" && key != "additionalDirectories") {
      importer.note(key, "this setting has no counterpart in a policy");
      continue;
    }
    if (!list.is_array()) return bad_value(list, "`{}` must be a list, not {}", key, list.type_name());
    for (const Json& entry : list.items()) {
      if (key != "additionalDirectories") {
        TRY(importer.add(key == "deny" ? "forbid" : key, entry));
      } else if (entry.text().empty()) {
        return bad_value(entry, "`additionalDirectories` must list folders");
      } else {
        importer.add_folder(entry.text());
      }
    }
  }
  return std::move(importer).finish(permissions["defaultMode"].text());
}

}  // namespace cofferdam::policy
