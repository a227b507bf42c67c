#include "run/machine/doctor.hpp"

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "base/worker/landlock.hpp"
#include "image/layers/owner.hpp"
#include "ledger/store/ledger.hpp"
#include "sandbox/gvisor/backend.hpp"
#include "sandbox/native/backend.hpp"
#include "sandbox/native/machine.hpp"
#include "sandbox/plan/system.hpp"
#include "sandbox/sandbox.hpp"

namespace cofferdam::run {
namespace {

using gate::Outcome;

Result<sandbox::Applied> try_sandbox(const sandbox::Spec& spec,
                                     const sandbox::Backend& backend = sandbox::NativeBackend()) {
  return TRY(sandbox::Sandbox::launch(backend, spec)).seal();
}

Status try_staging(sandbox::Spec spec, const Environment& host) {
  const TempFolder scratch = TRY(TempFolder::make(TRY(host.state_folder(""))));
  const std::string folder = TRY(real_path(scratch.path()));
  const sandbox::Mount staged{sandbox::MountKind::staged, sandbox::Purpose::workspace, "/tmp/project",
                              folder + "/lower",          folder + "/upper",           folder + "/work"};
  for (const std::string& part : {staged.source, staged.upper, staged.work}) TRY(make_folders(part));
  spec.mounts.push_back(staged);
  TRY(try_sandbox(spec));
  return {};
}

gate::Probe examine_landlock(int abi) {
  if (abi >= landlock_abi_for_sockets) return {"landlock", Outcome::pass, fmt::format("ABI {}", abi)};
  return {
      "landlock", Outcome::not_checked,
      fmt::format(
          "ABI {}: a socket that the host makes in a bound folder during a run is unprotected; "
          "staged folders are safe{}",
          abi,
          abi < landlock_abi_for_moves ? ". Files cannot be renamed between folders before Linux 5.19" : "")};
}

gate::Probe examine_images(const Environment& host) {
  std::vector<std::string> lacks;
  if (!host.find_program("skopeo")) lacks.emplace_back("fetching one needs the package skopeo");
  if (!host.find_program("buildah")) lacks.emplace_back("building one needs the package buildah");
  if (const std::string lack = image::callers_ids().lack; !lack.empty())
    lacks.push_back("each runs with one user, since " + lack);
  if (lacks.empty()) return {"images", Outcome::pass, "skopeo, buildah and subordinate ids are there"};
  return {"images", Outcome::not_checked, join(lacks, "; ")};
}

gate::Probe examine_limits(const sandbox::Applied& applied) {
  if (applied.memory_by == "cgroup" && applied.processes_by == "cgroup")
    return {"limits", Outcome::pass, "cgroups are delegated"};
  return {"limits", Outcome::not_checked,
          "no cgroup is delegated, so limits use rlimits, and memory is limited for each process. For one "
          "limit over all, run under "
          "`systemd-run --user --scope -p TasksMax=infinity`"};
}

}  // namespace

std::vector<gate::Probe> examine_machine(const Environment& host) {
  std::vector<gate::Probe> findings;
  sandbox::Spec spec = sandbox::system_spec(host);
  spec.limits = {.memory = std::uint64_t{1} << 30, .processes = 100};
  if (const auto applied = try_sandbox(spec)) {
    findings.push_back(
        {"sandbox", Outcome::pass,
         "namespaces, mounts, Landlock and seccomp work on Linux " + sandbox::Machine::read().kernel});
    findings.push_back(examine_landlock(applied->landlock_abi));
    findings.push_back(examine_limits(*applied));
    findings.push_back(examine_images(host));
    const Status staged = try_staging(spec, host);
    findings.push_back({"staging", staged ? Outcome::pass : Outcome::not_checked,
                        staged ? "an overlay can be mounted" : staged.error().message});
    const Status live = sandbox::NativeBackend().check_mediation();
    findings.push_back({"live", live ? Outcome::pass : Outcome::not_checked,
                        live ? "writes can be passed to a mediator"
                             : fmt::format("a live run is staged instead, since {}", live.error().message)});
    const auto second =
        try_sandbox(sandbox::system_spec(host), sandbox::GvisorBackend(host.find_program("runsc")));
    findings.push_back({"gvisor", second ? Outcome::pass : Outcome::not_checked,
                        second ? "runsc starts the guest" : second.error().message});
  } else {
    findings.push_back({"sandbox", Outcome::fail, applied.error().message});
  }
  const auto opened = ledger::Ledger::open(host.state);
  const Status ledger = opened ? opened->check_writable() : Failure(opened.error());
  findings.push_back(
      {"state", ledger ? Outcome::pass : Outcome::fail, ledger ? host.state : ledger.error().message});
  return findings;
}

}  // namespace cofferdam::run
