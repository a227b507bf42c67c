#include <optional>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "policy/import/import.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {
namespace {

/// `text` as a regular expression in which each run of stars is `star`.
std::string stars_as(std::string_view text, std::string_view star) {
  std::vector<std::string> pieces = Glob::parse(text).pieces;
  for (std::string& piece : pieces) piece = escape_regex(piece);
  return join(pieces, star);
}

Json bash_condition(std::string_view command, bool grants) {
  // In a rule that grants, a star must not take a second command, a substitution or a redirection.
  const std::string star = grants ? R"([^;&|<>`$()\r\n]*)" : ".*";
  const bool is_prefix = command.ends_with(":*") || command.ends_with(" *");
  if (is_prefix) command.remove_suffix(2);
  std::string regex = stars_as(command, star);
  if (is_prefix) regex += "([ \\t]" + star + ")?";
  if (!grants) regex = R"((.*[;&|`({\n])?\s*)" + replace_all(regex, " ", "\\s+") + R"(\s*([;&|`)<>\n].*)?)";
  return Json::object({{"regex", regex}});
}

/// The pattern is read as in .gitignore. Nothing if it uses a class or a negation.
std::optional<Json> path_condition(std::string_view pattern, bool grants, const PathBases& bases) {
  if (pattern.find_first_of("[{!\\") != std::string_view::npos) return std::nullopt;
  std::string path = join_path(bases.working, pattern);
  if (pattern.starts_with("//")) {
    path = pattern.substr(1);
  } else if (pattern.starts_with('/') || pattern.starts_with("~/")) {
    path = (pattern[0] == '~' ? bases.home : bases.settings) + std::string(pattern.substr(pattern.find('/')));
  } else if (!pattern.substr(0, pattern.size() - 1).contains('/')) {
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
  // The glob takes every absolute path that has no `..` segment.
  if (grants) return Json::object({{"regex", regex}, {"glob", "/*"}});
  const Json climbs = Json::object({{"not", Json::object({{"glob", "/*"}})}});
  return Json::object({{"any_of", Json::array({Json::object({{"regex", regex}}), climbs})}});
}

Json domain_condition(std::string_view domain, bool grants) {
  const std::string host = stars_as(domain, "[a-z0-9.-]+");
  const std::string regex = grants ? "(?i)https?://" + host + "(:[0-9]+)?([/?#].*)?"
                                   : R"((?i)\s*([a-z]+:[/\\]*)?([^/]*@)?)" + host + R"(\.?([:/\\?#\s].*)?)";
  return Json::object({{"regex", regex}});
}

class PermissionImporter {
 public:
  PermissionImporter(std::string effect, const PathBases& bases, Imported& imported)
      : effect_(std::move(effect)), bases_(bases), imported_(imported) {}

  Status add(const Json& entry) {
    const std::string_view text = trim(entry.text());
    const std::size_t open = text.find('(');
    if (text.empty() || open == 0 || (open != std::string_view::npos && !text.ends_with(')'))) {
      return bad_value(entry, "{} is not `Tool` or `Tool(specifier)`", printable(entry.dump(), 120));
    }
    const std::string tool(text.substr(0, open));
    const std::string_view specifier =
        open == std::string_view::npos ? "" : text.substr(open + 1, text.size() - open - 2);
    if (specifier.empty() || specifier == "*") {
      add_whole(tool);
    } else if (!add_specified(tool, specifier)) {
      // Asking about the whole tool would turn denials into questions, so an ask becomes a forbid too.
      note(text, grants() ? "the specifier has no counterpart, so the rule is left out"
                          : "the specifier has no counterpart, so the whole tool is forbidden");
      if (!grants()) PermissionImporter("forbid", bases_, imported_).add_whole(tool);
    } else if (!grants() && (tool == "Read" || tool == "Bash")) {
      note(text, tool == "Read"
                     ? "carried over for Read only; Grep, Glob and Bash can still reach the path"
                     : "carried over as a match on the command's text, which another spelling escapes");
    }
    return {};
  }

 private:
  [[nodiscard]] bool grants() const { return effect_ == "allow"; }
  void note(std::string_view entry, std::string_view text) {
    imported_.not_carried.push_back(fmt::format("{}: {}", printable(entry, 120), text));
  }

  /// `Edit` stands for every tool that changes a file.
  static std::vector<std::string> tools_meant_by(const std::string& tool) {
    if (tool == "Edit") return {"Edit", "MultiEdit", "Write", "NotebookEdit"};
    const bool is_server =
        tool.starts_with("mcp__") && tool.find("__", 5) == std::string::npos && !tool.ends_with('*');
    return {is_server ? tool + "__*" : tool};
  }

  void add_whole(const std::string& tool) {
    for (const std::string& name : tools_meant_by(tool))
      imported_.rules.push(Json::object({{"effect", effect_}, {"tool", name}}));
  }

  void add_rule(const std::string& tool, const std::string& argument, const Json& condition) {
    Json rule =
        Json::object({{"effect", effect_}, {"tool", tool}, {"args", Json::object({{argument, condition}})}});
    imported_.rules.push(grants() ? rule.set("other_args", true) : rule);
  }

  bool add_specified(const std::string& tool, std::string_view specifier) {
    if (tool == "Bash") {
      add_rule(tool, "command", bash_condition(specifier, grants()));
    } else if (tool == "WebFetch" && specifier.starts_with("domain:")) {
      add_rule(tool, "url", domain_condition(specifier.substr(specifier.find(':') + 1), grants()));
    } else if (tool == "Read" || tool == "Edit" || tool == "Write" || tool == "MultiEdit" ||
               tool == "NotebookEdit") {
      const std::optional<Json> condition = path_condition(specifier, grants(), bases_);
      if (!condition) return false;
      for (const std::string& name : tools_meant_by(tool))
        add_rule(name, name == "NotebookEdit" ? "notebook_path" : "file_path", *condition);
    } else {
      return false;
    }
    return true;
  }

  std::string effect_;
  const PathBases& bases_;
  Imported& imported_;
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
  Imported imported;
  for (const auto& [key, list] :
       (document["permissions"].is_object() ? document["permissions"] : document).members()) {
    if (key != "allow" && key != "ask" && key != "deny") {
      imported.not_carried.push_back(printable(key, 80) + ": this setting has no counterpart in a policy");
      continue;
    }
    if (!list.is_array()) return bad_value(list, "`{}` must be a list, not {}", key, list.type_name());
    PermissionImporter importer(key == "deny" ? "forbid" : key, bases, imported);
    for (const Json& entry : list.items()) TRY(importer.add(entry));
  }
  return imported;
}

}  // namespace cofferdam::policy
