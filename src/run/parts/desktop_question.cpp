#include "run/parts/desktop_question.hpp"

#include <algorithm>
#include <csignal>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::run {
namespace {

/// A desktop cuts a longer text, and a yes must cover only what was shown.
constexpr std::size_t longest_answerable_text = 500;

}  // namespace

std::optional<std::string> find_notifier(const Environment& host, const sandbox::Spec& spec) {
  const auto runtime = host.get("XDG_RUNTIME_DIR");
  if (!host.get("DBUS_SESSION_BUS_ADDRESS") && !(runtime && exists(*runtime + "/bus"))) return std::nullopt;
  const std::optional<std::string> found = host.find_program("notify-send");
  const std::string path = found ? real_path(*found).value_or("") : "";
  const bool is_the_runs = std::ranges::any_of(spec.mounts, [&](const sandbox::Mount& mount) {
    if (mount.kind == sandbox::MountKind::read_only || mount.source.empty() || !found) return false;
    return is_within(path, mount.source) || is_within(host.resolve(*found, host.directory), mount.source);
  });
  return path.empty() || is_the_runs ? std::nullopt : std::optional(path);
}

std::shared_ptr<DesktopQuestion> DesktopQuestion::show(const std::string& notifier,
                                                       const authority::Question& question,
                                                       const Environment& host, Answered answered) {
  std::vector<std::string> words = {notifier, "--app-name=Cofferdam", "--expire-time=0", "--wait"};
  std::string text = join(authority::describe_question(question), "\n");
  if (text.size() > longest_answerable_text) {
    text = fmt::format("It is too long to show here. Run: cofferdam approve {}", question.id);
  } else {
    // Some desktops show only three.
    words.insert(words.end(), {"--action=once=Once", "--action=run=This run", "--action=no=No"});
    if (std::ranges::count(question.scopes, authority::Scope::always) > 0)
      words.emplace_back("--action=always=Always");
  }
  // notify-send reads backslashes in the text, and the desktop reads markup.
  text = replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
  words.insert(words.end(), {"--", "Allow this request?", replace_all(text, "\\", "\\\\")});
  auto output = make_pipe();
  if (!output) return nullptr;
  auto child = Child::start({words, host.variables, "/", {-1, output->write.get(), -1}});
  if (!child) return nullptr;
  return std::make_shared<DesktopQuestion>(*std::move(child), std::move(output->read), std::move(answered));
}

DesktopQuestion::DesktopQuestion(Child child, Fd output, Answered answered)
    : child_(std::move(child)), reader_([output = std::move(output), answered = std::move(answered)] {
        // One that is only dismissed prints nothing, and the question goes on waiting.
        const std::string pressed(trim(read_all(output.get(), 64).value_or("")));
        if (pressed == "no") answered(std::nullopt);
        if (const auto scope = decode<authority::Scope>(pressed)) answered(*scope);
      }) {}

DesktopQuestion::~DesktopQuestion() {
  child_.signal(SIGINT);
  if (!child_.wait_for(Millis(500))) child_.signal(SIGKILL);
  reader_.join();
}

}  // namespace cofferdam::run
