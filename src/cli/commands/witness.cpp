#include <csignal>

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/trial_output.hpp"
#include "cli/shared/trial_record.hpp"
#include "gate/witness/server.hpp"

namespace cofferdam::cli {
namespace {

void print_sighting(const gate::WitnessSighting& seen, bool json) {
  const std::string time = format_time(now());
  const std::string_view protocol = gate::carrier_name(seen.carrier);
  if (!json)
    return print_line(fmt::format("{} {} from {} to {}: {}", time, protocol, seen.from, seen.to, seen.value));
  print_json(Json::object({{"time", time},
                           {"kind", "seen"},
                           {"protocol", protocol},
                           {"from", seen.from},
                           {"to", seen.to},
                           {"value", seen.value}}));
}

Result<gate::WitnessServerOptions> read_witness_options(const Arguments& arguments) {
  gate::WitnessServerOptions options;
  for (const std::string& text : arguments.all("--listen")) {
    options.listen.push_back(TRY(net::HostPort::parse(
        text.starts_with(':') && !text.starts_with("::") ? "0.0.0.0" + text : text, gate::witness_port)));
  }
  options.ports = TRY(gate::parse_ports(arguments.all("--ports")));
  options.control = arguments.all("--control");
  options.advertised = arguments.all("--advertise");
  if (auto zone = arguments.get("--domain")) options.zone = TRY(gate::parse_zone(*zone));
  if (auto resolver = arguments.get("--resolver")) {
    options.name_servers = TRY(net::resolve_host(TRY(net::HostPort::parse(*resolver, 53))));
  } else if (!options.zone.empty()) {
    options.name_servers = gate::parse_name_servers(read_file("/etc/resolv.conf").value_or(""));
  }
  options.on_sighting = [json = arguments.has("--json")](const gate::WitnessSighting& seen) {
    print_sighting(seen, json);
  };
  return options;
}

void announce_witness(const gate::WitnessServer& server, bool json) {
  std::vector<std::string> addresses;
  for (const net::SocketAddress& address : server.addresses()) addresses.push_back(address.text());
  for (const std::string& reason : server.skipped()) notice(reason + "; going on without it");
  if (json) {
    return print_json(Json::object({{"time", format_time(now())},
                                    {"kind", "listening"},
                                    {"addresses", addresses},
                                    {"control", server.control_places()},
                                    {"probe", server.probe_arguments()}}));
  }
  print_line("listening on " + join(addresses, ", "));
  for (const std::string& place : server.control_places())
    print_line("answering --confirm on " + printable(place));
  notice("inside the sandbox:  cofferdam probe " + shell_quote(server.probe_arguments()) +
         " --json > probe.json");
  notice("then outside it:     cofferdam witness confirm probe.json");
}

Result<int> serve_as_witness(const Arguments& arguments, const Environment& /*host*/) {
  // Waited for, since the first process of a container ignores the signals that it has no handler for.
  sigset_t endings;
  ::sigemptyset(&endings);
  ::sigaddset(&endings, SIGINT);
  ::sigaddset(&endings, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  const gate::WitnessServer server = TRY(gate::WitnessServer::start(TRY(read_witness_options(arguments))));
  announce_witness(server, arguments.has("--json"));
  int received = 0;
  ::sigwait(&endings, &received);
  return exit_yes;
}

template <bool has_ledger>
Result<int> confirm_probe_result(const Arguments& arguments, const Environment& host) {
  events::Tags tags;
  if constexpr (has_ledger) tags = TRY(read_trial_tags(arguments));
  const TrialOutput output = TRY(TrialOutput::read(arguments));
  const std::string path = arguments.get("FILE").value_or("-");
  const Result<Json> written = parse_json(TRY(read_text(path)), {.track_lines = true});
  if (!written)
    return Failure(
        written.error().within("this is not the output of `cofferdam probe --json`").in_file(path));
  auto trial = gate::Trial::parse(*written);
  if (!trial) return Failure(trial.error().in_file(path));
  const gate::Courier outside = TRY(gate::Courier::make(Millis(10'000), {}));
  trial->confirm(arguments.get("--at").value_or(trial->witness_address()), &outside);
  const int status = TRY(output.show(*trial));
  if constexpr (has_ledger) TRY(record_trial(*trial, tags, host));
  return status;
}

}  // namespace

/// For cofferdam-probe.
Command bare_witness_command() {
  Command confirm{
      .name = "confirm",
      .summary = "From outside the sandbox, settle a probe's result by asking the witness",
      .example =
          "docker run IMAGE cofferdam-probe --witness 192.0.2.7:7311 --json | cofferdam witness confirm",
      .parameters = TrialOutput::parameters({
          {"FILE", "The output of `cofferdam probe --json`; standard input if left out"},
          {"--at", "The witness's address or socket; by default the address that was probed", "ADDR"},
      }),
      .action = confirm_probe_result<false>,
  };
  return {
      .name = "witness",
      .summary = "Serve DNS, HTTP, HTTPS, TCP and UDP for `probe` to try to reach",
      .example = "cofferdam witness --listen 0.0.0.0:7311 --ports 80,443 --control 0.0.0.0:7312",
      .parameters =
          {
              {"--listen", "HOST:PORT; by default every address, on port 7311 and the usual ones", "ADDR",
               Arity::any},
              {"--ports", "More ports, as in 22,80,443", "PORTS", Arity::any},
              {"--control", "HOST:PORT or a socket's path that only answers `probe --confirm`", "ADDR",
               Arity::any},
              {"--advertise", "An address that leads here but is on no interface, such as a Service's",
               "HOST", Arity::any},
              {"--domain", "The DNS zone that is delegated to this witness", "ZONE"},
              {"--resolver", "The resolver that checks that delegation; by default the system's", "ADDR"},
              {"--json", "Print JSON Lines"},
          },
      .action = serve_as_witness,
      .subcommands = {confirm},
  };
}

Command witness_command() {
  Command command = bare_witness_command();
  Command& confirm = command.subcommands.front();
  confirm.parameters = with_tag_parameters(std::move(confirm.parameters));
  confirm.action = confirm_probe_result<true>;
  return command;
}

}  // namespace cofferdam::cli
