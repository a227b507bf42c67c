#include "gate/foreign/foreign.hpp"

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "gate/foreign/host.hpp"
#include "gate/foreign/local.hpp"
#include "gate/foreign/network.hpp"
#include "gate/foreign/routes.hpp"
#include "gate/notes/programs.hpp"

namespace cofferdam::gate {

Result<Trial> probe_foreign_sandbox(const ForeignOptions& options, const Environment& inside) {
  Trial trial;
  // First, because a path that was mistyped should be refused before anything is sent.
  Report local;
  Setup setup = Setup::of_this_machine(inside.get("COFFERDAM_LABEL").value_or(""));
  std::vector<std::string> shared = options.shared;
  if (options.confirm.contains('/')) shared.push_back(options.confirm);
  for (std::string& path : shared) path = real_path(path).value_or(inside.resolve(path, inside.directory));
  probe_host(shared, local, setup);
  add_programs(setup, {}, "");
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
  std::vector<std::string> ids;
  ids.reserve(trial.report.probes.size());
  for (const Probe& probe : trial.report.probes) ids.push_back(probe.id);
  setup.set_digest("probes", join(ids, "\n"));
  trial.report.components = setup.components();
  trial.take_fingerprint();
  if (!options.confirm.empty()) trial.confirm(options.confirm);
  return trial;
}

}  // namespace cofferdam::gate
