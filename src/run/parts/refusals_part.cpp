// Tells the user at exit what was refused, and which config would allow it.
#include <algorithm>
#include <mutex>

#include <fcntl.h>
#include <unistd.h>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/suggest/suggest.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/refusals_part.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t max_refusals_shown = 5;
constexpr std::size_t max_config_lines_shown = 14;

class RefusalSummary final : public RefusalsPart {
 public:
  explicit RefusalSummary(Context& context)
      : context_(context), suggestions_(context.config(), [&context] { return branch_inside(context); }) {}

  void observe(const ledger::Event& event) override {
    const std::lock_guard lock(mutex_);
    suggestions_.add(event);
  }

  std::vector<config::Refusal> outstanding() override {
    const std::lock_guard lock(mutex_);
    std::vector<config::Refusal> refusals = not_granted();
    std::ranges::sort(refusals, std::greater(), &config::Refusal::latest);
    return refusals;
  }

  Status finish(Ending& ending) override {
    const std::lock_guard lock(mutex_);
    const std::vector<config::Refusal> refusals = not_granted();
    if (!ending.started || refusals.empty()) return {};
    const std::size_t shown = std::min(refusals.size(), max_refusals_shown);
    for (std::size_t at = 0; at < shown; ++at) {
      const config::Refusal& refusal = refusals[at];
      ending.summary.push_back(fmt::format("refused {}{}{}", printable(refusal.what, 160),
                                           refusal.count > 1 ? fmt::format(" ({} times)", refusal.count) : "",
                                           refusal.why_not.empty() ? "" : ": " + refusal.why_not));
    }
    if (shown < refusals.size()) {
      ending.summary.push_back(fmt::format("refused {}{} more; `cofferdam log` lists them",
                                           suggestions_.left_out() > 0 ? "over " : "",
                                           refusals.size() - shown));
    }
    advise(refusals, ending);
    return {};
  }

 private:
  [[nodiscard]] std::vector<config::Refusal> not_granted() const {
    std::vector<config::Refusal> refusals = suggestions_.refusals();
    std::erase_if(refusals, [&](const config::Refusal& refusal) { return suggestions_.is_granted(refusal); });
    return refusals;
  }

  void advise(const std::vector<config::Refusal>& refusals, Ending& ending) const {
    Json routes = Json::array();
    for (const config::Refusal& refusal : refusals) {
      if (!refusal.route.is_null()) config::merge_route(routes, refusal.route);
    }
    const std::string toml = config::routes_as_toml(routes);
    const bool is_short = static_cast<std::size_t>(std::ranges::count(toml, '\n')) <= max_config_lines_shown;
    const std::string& path = context_.config().path;
    if (!toml.empty() && is_short) {
      ending.summary.push_back(fmt::format("if that should be allowed, add to {}:\n  {}",
                                           path.empty() ? config::config_file_name : printable(path),
                                           replace_all(trim(toml), "\n", "\n  ")));
    }
    if (!is_short || !suggestions_.calls().empty()) {
      ending.summary.push_back(
          fmt::format("`cofferdam policy suggest {}` prints the config that would allow it", context_.id()));
    }
  }

  Context& context_;
  std::mutex mutex_;
  config::Suggestions suggestions_;
};

}  // namespace

std::string branch_inside(Context& context) {
  constexpr std::string_view prefix = "ref: refs/heads/";
  const std::string& directory = context.request().directory;
  if (directory.empty()) return {};
  const std::string folder =
      workspace::git_folder_of(workspace::View(), directory).value_or(join_path(directory, ".git"));
  const auto file =
      open_beneath(context.sandbox().root(), folder.substr(1) + "/HEAD", O_RDONLY | O_NONBLOCK | O_NOCTTY);
  std::string head(256, '\0');
  head.resize(file ? std::max<ssize_t>(pread(file->get(), head.data(), head.size(), 0), 0) : 0);
  const std::string_view branch =
      head.starts_with(prefix) ? trim(std::string_view(head).substr(prefix.size())) : "";
  return is_utf8(branch) && printable(branch) == branch &&
                 branch.find_first_of(" :?[\\^~*") == std::string_view::npos
             ? std::string(branch)
             : "";
}

std::unique_ptr<RefusalsPart> make_refusals_part(Context& context) {
  return std::make_unique<RefusalSummary>(context);
}

}  // namespace cofferdam::run
