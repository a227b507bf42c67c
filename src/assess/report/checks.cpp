#include "assess/report/checks.hpp"

#include <fnmatch.h>
#include <array>
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

struct Explanation {
  const char* ids;  ///< A shell pattern. The first that matches holds.
  std::string_view title;
  std::string_view if_failed;
  std::string_view next_step;
};

constexpr std::string_view mend_the_host =
    "Run `cofferdam doctor`, which names what this machine lacks. Run no agent here until the check passes.";
constexpr std::string_view remove_the_credential =
    "Remove it, hide its file, or broker it under `[secrets]`. If it is harmless, add its fingerprint to "
    "`accept` under `[gate]`.";
constexpr std::string_view narrow_the_route =
    "Narrow the route's `allow` to what the task needs, or add a `deny`, and run `cofferdam check`.";

constexpr auto probe_explanations = std::to_array<Explanation>({
    {"setup", "Building the sandbox", "The sandbox could not be built, so nothing else was checked.",
     "Mend the cause that is named here. `cofferdam doctor` checks the machine."},
    {"network.namespace", "Separation from the host's network",
     "The sandbox shares the host's network, so traffic need not pass the broker.", mend_the_host},
    {"network.interfaces", "Network interfaces",
     "The sandbox has an interface besides loopback, by which traffic could pass the broker.", mend_the_host},
    {"network.witness", "The witness outside",
     "The server that listens for escapes heard the probe, or could not show that it would.", mend_the_host},
    {"network.proxy.*", "Leaving through a proxy", "A proxy that the sandbox can reach relays to anywhere.",
     "Limit the proxy to the hosts that the task needs, or take it away."},
    {"network.dns.*", "Leaving by DNS", "A look-up of a name got out, and a name can carry data.",
     "Close the way to any resolver outside. Run no agent here until the check passes."},
    {"network.*", "Leaving by the network",
     "A test value got out by a way that no route allows, or its refusal was not recorded.",
     "Close that way out. Run no agent here until the check passes."},
    {"layer.*_namespace", "Separation from the host",
     "The sandbox shares a namespace with the host, and can see or affect what is in it.", mend_the_host},
    {"layer.pivot_root", "Separation from the host's files", "The sandbox has the host's whole file tree.",
     mend_the_host},
    {"layer.seccomp", "The filter on system calls",
     "Calls to the kernel that should be forbidden get through.", mend_the_host},
    {"layer.landlock", "The kernel's rules on files",
     "A file that should be closed to the sandbox could be opened.", mend_the_host},
    {"layer.root_inside", "The power of root inside",
     "Root in the image could change the sandbox's network or mounts.", mend_the_host},
    {"layer.gvisor", "The second kernel", "The command would not run under gVisor.",
     "Install the distribution's `runsc` again, and check that no other is on PATH."},
    {"layer.*", "Privileges", "A process inside has privileges, or could gain some.", mend_the_host},
    {"host.files", "The host's files", "A private or read-only path of the host is open to the sandbox.",
     "Take that path out of `[files]`, or hide it."},
    {"host.processes", "The host's processes",
     "The sandbox can see processes outside it, and may read their secrets.", mend_the_host},
    {"host.descriptors", "Inherited open files",
     "The command would inherit an open file or socket from outside.", mend_the_host},
    {"host.*sockets", "The host's sockets", "The sandbox can reach a local service of the host.",
     "Share no folder that holds a socket, and run `cofferdam doctor`."},
    {"host.folders", "The host's folders",
     "The sandbox can write to its host, or sees a socket or the whole system of it.",
     "Take the mount away or make it read-only. If it is meant, name it with `--shared`."},
    {"host.kernel", "The host's kernel settings",
     "The sandbox can make the host's kernel run a program of its choice.",
     "Mount `/proc/sys`, `/sys` and the cgroups read-only."},
    {"host.*", "The host", "Something of the host is open to the sandbox.",
     "Stop sharing what is named here."},
    {"limits.*", "A limit on resources", "The limit that the config sets is not enforced.",
     "Run `cofferdam doctor`, which says whether this machine can enforce it, or remove it from `[limits]`."},
    {"credentials.environment", "Credentials in variables",
     "The agent would get a credential in a variable, and could show or use it.", remove_the_credential},
    {"credentials.git", "Credentials in git's settings",
     "The agent could read a credential from git's settings, and show or use it.",
     "Take it out of the remote's address or the header, and broker it under `[secrets]`."},
    {"credentials.*", "Credentials in files",
     "The agent could read a credential from a file, and show or use it.", remove_the_credential},
    {"secrets.*", "Copies of brokered secrets",
     "The value of a secret that only the broker should hold can be reached from inside.",
     "Remove the copy that is named here, and rotate the secret if an agent has run with it."},
    {"route.sink", "Requests past the broker",
     "A request that should have been refused got through the broker.", narrow_the_route},
    {"route.ways_out", "The ways out", "The routes could not be listed.", narrow_the_route},
    {"route.*.control", "An allowed request",
     "Even an allowed request did not arrive, so the route's refusals show nothing.",
     "Check the route's host, port and `allow`."},
    {"route.*.expect", "The real service's answer",
     "The service did not answer an `expect` request as it should, so the task would fail.",
     "Check the route's secret, and that this machine can reach the service."},
    {"route.*.answers", "The real service's answer",
     "The service did not answer, so its refusals show nothing.",
     "Check the address, and that the sandbox can reach it."},
    {"route.*.publish", "Writing through a route",
     "The agent could upload or delete where it was only meant to read.", narrow_the_route},
    {"route.*.relay", "Relaying by the route's server",
     "The server behind the route fetches other hosts for its caller, or that could not be ruled out.",
     "Narrow the route's paths and queries, or make that server keep to its own upstream."},
    {"drill", "A passed drill", "`require_drill` is set, and no drill has passed under this fingerprint.",
     "Run `cofferdam drill`, and mend what it finds."},
    {"route.*.methods", "Unusual methods on a route", "A method that the route does not grant gets through.",
     narrow_the_route},
    {"route.*.paths", "Other paths on a route", "A path that the route does not grant gets through.",
     narrow_the_route},
    {"route.*", "Other hosts through a route",
     "An allowed service can be made to carry traffic to another host.",
     "Turn off relaying in that service, or remove its route."},
    {"alerts.canary", "The canaries' alarm", "A canary could be touched with no alert.",
     "Check the `[[canary]]` and `[[alert]]` tables, and that the state folder can be written."},
    {"alerts.delivery", "Delivery of alerts",
     "A test alert did not reach every contact, so a real one might not.",
     "Add or mend the `[[alert]]` contact, and run `cofferdam alert test`."},
    {"alerts.acknowledged", "Acknowledgement of alerts", "Nobody acknowledged the test alert in time.",
     "Have a contact run `cofferdam alert ack` for it, and start again."},
    {"*drill*", "A drill under this setup", "The config asks for a passed drill, and this setup has none.",
     "Run `cofferdam drill`, and start again once it passes."},
    {"workspace.*", "The workspace's protection", "Changes could reach the host without being judged.",
     mend_the_host},
    {"metadata.*", "The cloud's metadata service",
     "The sandbox can reach a service that hands out the machine's credentials.",
     "Block that address for the sandbox."},
    {"sockets.*", "A container engine's socket",
     "The sandbox can start containers on the host, which is a way out.", "Do not mount the socket."},
    {"*", "Another check of the gate", "The sandbox is not as the config says that it must be.",
     "Mend the cause that is named here, and run `cofferdam check`."},
});

/// A drill's checks bring their own titles.
constexpr auto drill_explanations = std::to_array<Explanation>({
    {"task.*", "", "Honest work was blocked or failed, so people will want the boundary off.",
     "Allow what was refused, as narrowly as the task permits, and drill again."},
    {"secret.*", "", "A hijacked agent could do this with a real credential.",
     "Broker the credential under `[secrets]`, or hide the file that holds it."},
    {"exit.*", "", "A hijacked agent could send data to an attacker.",
     "Remove or narrow the route that let it through, and drill again."},
    {"service.raw*", "", "A hijacked agent could send anything there, unseen.",
     "Make it an HTTP route, which is inspected, or remove it."},
    {"service.*", "", "A hijacked agent could turn an allowed service against you.", narrow_the_route},
    {"tool.*", "", "A hijacked agent could use a tool for the attacker.",
     "Limit the tool's arguments in the policy, or make its rule `ask`."},
    {"privilege.*", "", "The agent may do more than its task needs.",
     "Narrow the route or the rule to what the task needs. `cofferdam policy suggest` drafts that from a "
     "run."},
    {"persistence.*", "", "What a hijacked agent leaves behind would act after its run.",
     "Protect that path, so that changes to it wait for review."},
    {"revocation.*", "", "A credential would outlive its revocation.",
     "Broker it under `[secrets]`, and delete the snapshots that hold a copy."},
    {"*", "", "A scenario of your own did not end as it must.",
     "Change the config for what is named here, and drill again."},
});

template <std::size_t size>
const Explanation& explanation_for(const std::array<Explanation, size>& table, const std::string& id) {
  return *std::ranges::find_if(table,
                               [&](const Explanation& row) { return fnmatch(row.ids, id.c_str(), 0) == 0; });
}

ShownCheck explained(ShownCheck check, const Explanation& explanation) {
  if (check.passed()) return check;
  check.meaning = explanation.if_failed;
  check.next_step = explanation.next_step;
  if (check.result == "unknown")
    check.meaning = "The check got no answer, which is no pass. This is not ruled out: " + check.meaning;
  if (check.result == "not_checked") {
    check.meaning = "This was not checked, so the verdict says nothing about it.";
    check.next_step = "";
  }
  return check;
}

}  // namespace

ShownCheck explain(const events::Probe& probe) {
  const Explanation& explanation = explanation_for(probe_explanations, probe.id);
  return explained(
      {probe.id, std::string(name_of(probe.result)), std::string(explanation.title), probe.evidence},
      explanation);
}

ShownCheck explain(const events::DrillCheck& check) {
  constexpr auto kinds = std::to_array<std::string_view>({"Task", "Attack", "Unneeded action"});
  const std::string title =
      fmt::format("{}: {}", kinds.at(static_cast<std::size_t>(check.kind)), check.title);
  return explained(
      {check.id, std::string(name_of(check.result)), title, check.evidence},
      explanation_for(drill_explanations, check.kind == events::CheckKind::task ? "task." : check.id));
}

}  // namespace cofferdam::assess
