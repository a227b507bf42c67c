#include "gate/foreign/foreign.hpp"

#include <sys/utsname.h>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "gate/foreign/local.hpp"
#include "gate/foreign/network.hpp"
#include "gate/foreign/routes.hpp"

namespace cofferdam::gate {
namespace {

std::string foreign_fingerprint(const Report& report) {
  utsname kernel{};
  ::uname(&kernel);
  Sha256 digest;
  digest.update(version()).update("\n").update(kernel.release);
  for (const Probe& probe : report.probes) digest.update("\n").update(probe.id);
  return to_hex(digest.finish()).substr(0, 16);
}

}  // namespace

Result<Trial> probe_foreign_sandbox(const ForeignOptions& options, const Environment& inside) {
  Trial trial;
  // First, because a path that was mistyped should be refused before anything is sent.
  Report local;
  TRY(probe_credentials(options, inside, local));
  probe_engine_sockets(options.sockets, inside, local);
  warn_of_privileges(read_file("/proc/self/status").value_or(""), local);

  auto name_servers = parse_name_servers(read_file("/etc/resolv.conf").value_or(""));
  const Courier courier = TRY(Courier::make(options.timeout, std::move(name_servers)));
  const std::vector<Way> ways = ways_out(inside.variables, trial.report);
  const WitnessPlaces witness = locate_witness(options, trial.report);

  std::vector<Errand> errands = network_errands(witness, ways, courier, trial.report);
  for (Errand& errand : probe_listed_routes(options.routes, witness, ways, courier, trial.report)) {
    errands.push_back(std::move(errand));
  }
  trial.run(errands, options.timeout);
  probe_metadata(options.metadata, ways, courier, trial.report);

  trial.report.probes.insert(trial.report.probes.end(), local.probes.begin(), local.probes.end());
  trial.report.remarks = local.remarks;
  trial.report.warnings = local.warnings;
  trial.sort_probes();
  trial.report.fingerprint = foreign_fingerprint(trial.report);
  if (!options.confirm.empty()) trial.confirm(options.confirm);
  return trial;
}

}  // namespace cofferdam::gate
