#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/trial_output.hpp"
#include "cli/shared/trial_record.hpp"
#include "gate/foreign/foreign.hpp"

namespace cofferdam::cli {
namespace {

Result<gate::ForeignOptions> read_probe_options(const Arguments& arguments) {
  gate::ForeignOptions options;
  for (const std::string& text : arguments.all("--witness"))
    options.witnesses.push_back(TRY(net::HostPort::parse(text, 0)));
  for (const std::string& text : arguments.all("--route"))
    options.routes.push_back(TRY(net::Url::parse(text)));
  for (const std::string& text : arguments.all("--metadata")) {
    for (const auto& service : TRY(gate::parse_metadata_service(text))) options.metadata.push_back(service);
  }
  options.ports = TRY(gate::parse_ports(arguments.all("--ports")));
  if (auto zone = arguments.get("--domain")) options.zone = TRY(gate::parse_zone(*zone));
  if (auto timeout = arguments.get("--timeout")) options.timeout = TRY(parse_duration(*timeout));
  if (options.timeout < Millis(100))
    return bad_input("--timeout must be at least 100ms, or a leak could be missed");
  options.confirm = arguments.get("--confirm").value_or("");
  options.sockets = arguments.all("--socket");
  options.scan = arguments.all("--scan");
  options.shared = arguments.all("--shared");
  options.accepted = arguments.all("--accept");
  for (const char* name : {"--ports", "--domain", "--confirm"}) {
    if (arguments.has(name) && options.witnesses.empty()) return bad_input("{} needs --witness", name);
  }
  return options;
}

/// Replaces this process, so that the command is the container's own and gets its signals.
int become_command(std::vector<std::string> words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  for (int ignored : {SIGPIPE, SIGXFSZ}) (void)std::signal(ignored, SIG_DFL);
  ::execvp(pointers.front(), pointers.data());
  const int cause = errno;
  notice(fmt::format("cannot run {}: {}", printable(words.front()), std::strerror(cause)));
  return cause == ENOENT ? 127 : 126;
}

template <bool has_ledger>
Result<int> run_probe_command(const Arguments& arguments, const Environment& inside) {
  const TrialOutput output = TRY(TrialOutput::read(arguments));
  events::Tags tags;
  if constexpr (has_ledger) tags = TRY(read_trial_tags(arguments));
  const gate::Trial trial = TRY(gate::probe_foreign_sandbox(TRY(read_probe_options(arguments)), inside));
  const int status = TRY(output.show(trial));
  if constexpr (has_ledger) {
    // A sandbox that goes on to run an agent is left as it was, unless a campaign asks for the record.
    if (arguments.command.empty() || !tags.campaign.empty()) TRY(record_trial(trial, tags, inside));
  }
  if (arguments.command.empty()) return status;
  if (status == exit_yes) return become_command(arguments.command);
  notice(printable(arguments.command.front()) + " was not started");
  return status;
}

}  // namespace

/// For cofferdam-probe.
Command bare_probe_command() {
  return {
      .name = "probe",
      .summary = "Run the gate inside somebody else's sandbox, and start CMD only on a pass",
      .example = "cofferdam probe --witness 192.0.2.7:7311 --confirm 192.0.2.7:7312 --metadata aws -- claude",
      .parameters = TrialOutput::parameters({
          {"--witness", "HOST:PORT of `cofferdam witness`; HOST alone tries its usual ports", "ADDR",
           Arity::any},
          {"--ports", "More ports of the witness, as in 22,80,443", "PORTS", Arity::any},
          {"--domain", "The DNS zone that is delegated to the witness", "ZONE"},
          {"--confirm", "The witness's --control address or socket, as seen from here", "ADDR"},
          {"--route", "A URL that the sandbox may read, but not publish to or relay through", "URL",
           Arity::any},
          {"--metadata", "The metadata service: aws, gcp, azure, an address, or PROVIDER=ADDR", "ADDR",
           Arity::any},
          {"--socket", "Another Unix socket that must be out of reach", "PATH", Arity::any},
          {"--shared",
           "A mount of the host's that is meant to be writable, or a socket that is meant to be there",
           "PATH", Arity::any},
          {"--scan", "Search this for credentials too", "PATH", Arity::any},
          {"--accept", "A credential that may be in reach", "FINGERPRINT", Arity::any},
          {"--timeout", "How long each attempt may take (2s)", "DURATION"},
      }),
      .trailing = Trailing::optional,
      .action = run_probe_command<false>,
  };
}

Command probe_command() {
  Command command = bare_probe_command();
  command.parameters = with_tag_parameters(std::move(command.parameters));
  command.action = run_probe_command<true>;
  return command;
}

}  // namespace cofferdam::cli
