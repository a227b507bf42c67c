#include "broker/inspect/git.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::size_t max_ref_size = 1024;
constexpr std::size_t side_band_payload = 990;

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// The rules of git-check-ref-format, which keep "refs/heads/agent/../main" from passing for "agent/*".
bool is_ref_name(std::string_view name) {
  const auto is_bad_part = [](std::string_view part) {
    return part.empty() || part.starts_with('.') || part.ends_with(".lock");
  };
  return name.starts_with("refs/") && name.size() <= max_ref_size && printable(name) == name &&
         name.find_first_of(" ~^:?*[\\") == std::string_view::npos && !name.contains("..") &&
         !name.contains("@{") && !name.ends_with('.') && std::ranges::none_of(split(name, '/'), is_bad_part);
}

Status read_push_line(std::string_view line, PushCommands& commands) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.starts_with("shallow ") && is_object_id(line.substr(8))) return {};
  if (line.starts_with("push-cert")) return bad_input("signed pushes are not supported");
  if (const std::size_t end = line.find('\0'); end != std::string_view::npos) {
    const std::string_view capabilities = line.substr(end + 1);
    if (capabilities.contains("push-options")) return bad_input("push options are not supported");
    commands.wants_report |= capabilities.contains("report-status");
    commands.wants_side_band |= capabilities.contains("side-band");
    line = line.substr(0, end);
  }
  const auto words = split(line, ' ');
  if (words.size() != 3 || !is_object_id(words[0]) || !is_object_id(words[1]) ||
      words[0].size() != words[1].size() || !is_ref_name(words[2])) {
    return bad_input("\"{}\" is not a command of a push", printable(line, 200));
  }
  const auto is_zero = [](std::string_view id) {
    return id.find_first_not_of('0') == std::string_view::npos;
  };
  commands.updates.push_back({std::string(words[2]), is_zero(words[1])   ? "delete"
                                                     : is_zero(words[0]) ? "create"
                                                                         : "update"});
  return {};
}

std::string packet_line(std::string_view payload) {
  return fmt::format("{:04x}{}", payload.size() + 4, payload);
}

}  // namespace

std::optional<GitRequest> recognise_git(std::string_view method, const policy::RequestTarget& target) {
  struct Form {
    std::string_view method, suffix, query;
    GitRequest::Step step;
  };
  for (const Form& form :
       {Form{"GET", "/info/refs", "service=git-upload-pack", GitRequest::Step::list_for_fetch},
        Form{"GET", "/info/refs", "service=git-receive-pack", GitRequest::Step::list_for_push},
        Form{"POST", "/git-upload-pack", "", GitRequest::Step::fetch},
        Form{"POST", "/git-receive-pack", "", GitRequest::Step::push}}) {
    std::string_view path = target.path;
    if (method != form.method || target.query != form.query || !path.ends_with(form.suffix)) continue;
    path.remove_suffix(form.suffix.size());
    if (path.ends_with(".git")) path.remove_suffix(4);
    if (path.size() > 1 && !target.has_encoded_slash)
      return GitRequest{form.step, std::string(path.substr(1))};
  }
  return std::nullopt;
}

Result<std::optional<PushCommands>> parse_push_commands(std::string_view body) {
  // The end is found first, so that a body that trickles in is not parsed again for each byte.
  std::vector<std::string_view> lines;
  for (std::size_t at = 0;;) {
    if (at > limits::git_commands_size) {
      return bad_input("the push has more than {} of commands", format_size(limits::git_commands_size));
    }
    if (body.size() < at + 4) return std::nullopt;
    const auto digits = from_hex(body.substr(at, 4));
    if (!digits) return bad_input("the push is not made of pkt-lines");
    const std::size_t size =
        static_cast<unsigned char>((*digits)[0]) * 256U + static_cast<unsigned char>((*digits)[1]);
    if (size == 0) break;
    if (size <= 4) return bad_input("the push has a pkt-line of length {}", size);
    lines.push_back(body.substr(at + 4, size - 4));
    at += size;
  }
  PushCommands commands;
  for (const std::string_view line : lines) TRY(read_push_line(line, commands));
  return commands;
}

std::string reject_push(const PushCommands& commands, std::string_view reason) {
  std::string report = packet_line("unpack ok\n");
  for (const RefUpdate& update : commands.updates) {
    report += packet_line(fmt::format("ng {} {}\n", update.ref, printable(reason, 500)));
  }
  report += "0000";
  if (!commands.wants_side_band) return report;
  std::string banded;
  for (std::size_t at = 0; at < report.size(); at += side_band_payload) {
    banded += packet_line('\x01' + report.substr(at, side_band_payload));
  }
  return banded + "0000";
}

}  // namespace cofferdam::broker
