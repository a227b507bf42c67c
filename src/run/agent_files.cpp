#include "run/agent_files.hpp"

#include "base/path.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace cofferdam::run {
namespace {

/// The [user] section of a git config, or nothing. Only these two keys are taken: the rest of a user's config
/// names credential helpers and signing keys.
std::string git_identity(const Environment& host) {
  // The system's git, away from the project: PATH and the working directory may lead to the agent's files.
  Variables variables = {{"PATH", "/usr/bin:/bin:/usr/local/bin"}, {"HOME", host.home}};
  for (const char* name : {"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}) {
    if (const auto value = host.get(name)) variables[name] = *value;
  }
  const auto answer =
      capture({.command = {"git", "config", "--null", "--get-regexp", R"(^user\.(name|email)$)"},
               .variables = variables,
               .directory = "/"},
              "", Millis(10'000));
  if (!answer || !answer->status.ok()) return "";
  std::string section = "[user]\n";
  for (const std::string_view setting : split(answer->output, '\0')) {
    const std::vector<std::string_view> parts = split(setting, '\n');
    if (parts.size() != 2) continue;
    section += fmt::format("\t{} = \"{}\"\n", parts[0].substr(parts[0].find('.') + 1),
                           replace_all(replace_all(parts[1], "\\", "\\\\"), "\"", "\\\""));
  }
  return section;
}

}  // namespace

std::vector<sandbox::File> agent_files(const config::SecretsSection& section, const std::string& directory,
                                       const Environment& host) {
  std::vector<sandbox::File> files;
  const std::string quoted = Json(directory).dump();
  const std::string_view escaped = std::string_view(quoted).substr(1, quoted.size() - 2);
  for (const config::AgentFile& file : section.files) {
    const std::string text = file.content.is_string() ? file.content.text() : file.content.pretty() + "\n";
    files.push_back({file.path, replace_all(text, "{directory}", escaped), 0600, true});
  }
  if (const std::string identity = section.git_identity ? git_identity(host) : ""; !identity.empty()) {
    files.push_back({join_path(host.home, ".gitconfig"), identity, 0644, true});
  }
  return files;
}

}  // namespace cofferdam::run
