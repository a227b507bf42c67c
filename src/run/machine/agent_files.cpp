#include "run/machine/agent_files.hpp"

#include <map>

#include "base/text/text.hpp"
#include "config/init/own_settings.hpp"
#include "run/machine/settings_files.hpp"

namespace cofferdam::run {
namespace {

/// In a file that is given as text, the blank stands within quotes.
Json with_directory(const Json& content, const std::string& directory) {
  const std::string quoted = Json(directory).dump();
  const std::string_view escaped = std::string_view(quoted).substr(1, quoted.size() - 2);
  if (content.is_string()) return replace_all(content.text(), "{directory}", escaped);
  return parse_json(replace_all(content.dump(), "{directory}", escaped), {.max_depth = 256})
      .value_or(content);
}

}  // namespace

Result<std::vector<sandbox::File>> agent_files(const config::SecretsSection& section,
                                               const std::string& directory) {
  std::map<std::string, Json> contents;
  for (const std::string& path : section.settings) {
    // Going on without them would drop the user's deny rules.
    Result<Json> own = config::read_own_settings(path);
    if (!own) return bad_input("{}; mend it, or take it out of `settings` in [agent]", own.error().message);
    if (!own->is_null()) contents[path] = *std::move(own);
  }
  for (const config::AgentFile& file : section.files)
    carry_changes(contents[file.path], Json(), with_directory(file.content, directory));

  std::vector<sandbox::File> files;
  files.reserve(contents.size());
  for (const auto& [path, content] : contents)
    files.push_back({path, content.is_string() ? content.text() : settings_text(path, content), 0600, true});
  return files;
}

}  // namespace cofferdam::run
