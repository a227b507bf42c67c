#include "image/store/tool.hpp"

#include <poll.h>
#include <array>
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::image {
namespace {

constexpr std::size_t longest_tool_line = std::size_t{64} << 10;
constexpr std::size_t longest_complaint = 2000;

/// Both programs end with `time="..." level=fatal msg="TEXT"` or `Error: TEXT`.
std::string complaint_in(std::string_view line) {
  constexpr std::string_view logged = " msg=";
  constexpr std::string_view plain = "Error: ";
  if (const std::size_t at = line.find(logged); line.starts_with("time=") && at != line.npos) {
    const Result<Json> quoted = parse_json(line.substr(at + logged.size()));
    return quoted ? quoted->text() : std::string(line.substr(at + logged.size()));
  }
  return std::string(line.substr(line.starts_with(plain) ? plain.size() : 0));
}

}  // namespace

Result<std::string> find_tool(const Environment& host, std::string_view name, std::string_view needed_for) {
  if (const auto found = host.find_program(name)) return *found;
  return fail("{0} is needed to {1}, and is not on PATH; install the package {0}", name, needed_for);
}

Result<ToolEnd> run_tool(ToolRun run) {
  Pipe output = TRY(make_pipe());
  run.process.descriptors[1] = run.process.descriptors[2] = output.write.get();
  Child child = TRY(Child::start(run.process));
  output.write.reset();
  std::string pending;
  std::string last;
  for (bool is_open = true; is_open;) {
    std::array<pollfd, 2> waiting{{{output.read.get(), POLLIN, 0}, {run.watched, POLLIN, 0}}};
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if (waiting[1].revents != 0) TRY(run.on_watched());
    if (waiting[0].revents == 0) continue;
    const std::string bytes = TRY(read_some(output.read.get()));
    is_open = !bytes.empty();
    pending += bytes;
    if (!pending.empty() && !pending.ends_with('\n') && (!is_open || pending.size() > longest_tool_line))
      pending += '\n';
    const std::string lines = pending.substr(0, pending.rfind('\n') + 1);
    pending.erase(0, lines.size());
    if (!trim(lines).empty()) last = split(trim(lines), '\n').back();
    if (run.progress && !lines.empty()) TRY(run.progress(lines));
  }
  const ExitStatus status = child.wait();
  return ToolEnd{status.ok(), last.empty() || status.signal != 0
                                  ? "it " + status.describe()
                                  : complaint_in(last).substr(0, longest_complaint)};
}

Status run_skopeo(const Environment& host, const std::string& scratch, std::vector<std::string> words,
                  const Progress& progress) {
  words.insert(words.begin(),
               {TRY(find_tool(host, "skopeo", "fetch, read or save an image")), "--tmpdir", scratch});
  // A policy on signatures holds if there is one. Without one skopeo would refuse everything.
  if (!exists("/etc/containers/policy.json") && !exists(host.home + "/.config/containers/policy.json"))
    words.insert(words.begin() + 1, "--insecure-policy");
  const Progress but_the_error = [&](std::string_view lines) -> Status {
    lines = lines.substr(0, lines.find("time=\""));
    return progress && !lines.empty() ? progress(lines) : Status();
  };
  const ToolEnd end = TRY(run_tool(
      {{.command = std::move(words), .variables = host.variables, .own_group = false}, but_the_error}));
  return end.ok ? Status() : bad_input("{}", printable(end.complaint));
}

}  // namespace cofferdam::image
