#include "kube/probe.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::kube {
namespace {

constexpr const char* probe_volume = "cofferdam-probe";
constexpr const char* probe_folder = "/cofferdam";
constexpr const char* probe_in_pod = "/cofferdam/cofferdam-probe";

Json* find_pod_spec(Json& workload) {
  const std::string kind = workload["kind"].text();
  Json* place = kind == "Job" || kind == "CronJob" ? workload.find("spec") : nullptr;
  for (const std::string_view key : {"jobTemplate", "template"}) {
    if (place == nullptr || (key == "jobTemplate" && kind == "Job")) continue;
    place = place->find(key);
    if (place != nullptr) place = place->find("spec");
  }
  return place != nullptr && !(*place)["containers"].items().empty() ? place : nullptr;
}

void append_to_list(Json& object, std::string_view key, Json item) {
  Json list = Json::array();
  list.items() = object[key].items();
  object.set(key, list.push(std::move(item)));
}

Json probe_mount(bool read_only) {
  return Json::object({{"name", probe_volume}, {"mountPath", probe_folder}, {"readOnly", read_only}});
}

Status guard_container(Json& container, const ProbeInjection& injection) {
  std::vector<std::string> own = container["command"].texts();
  if (own.empty()) own = injection.entry_point;
  if (own.empty()) {
    return bad_input(
        "container `{}` has no `command`, and its image's entry point cannot be seen from here; "
        "give it after --",
        printable(container["name"].text()));
  }
  std::vector<std::string> command = {probe_in_pod};
  command.insert(command.end(), injection.flags.begin(), injection.flags.end());
  command.emplace_back("--");
  command.insert(command.end(), own.begin(), own.end());
  container.set("command", command);
  append_to_list(container, "volumeMounts", probe_mount(true));
  return {};
}

/// It meets the `restricted` Pod Security Standard, so it fits wherever the Job did.
Json probe_installer(const std::string& image) {
  const Json resources = Json::object({{"cpu", "100m"}, {"memory", "64Mi"}});
  return Json::object(
      {{"name", probe_volume},
       {"image", image},
       {"command", Json::array({"cp", "/usr/bin/cofferdam-probe", probe_in_pod})},
       {"volumeMounts", Json::array({probe_mount(false)})},
       {"resources", Json::object({{"requests", resources}, {"limits", resources}})},
       {"securityContext", Json::object({{"runAsNonRoot", true},
                                         {"runAsUser", 65534},
                                         {"allowPrivilegeEscalation", false},
                                         {"readOnlyRootFilesystem", true},
                                         {"capabilities", Json::object({{"drop", Json::array({"ALL"})}})},
                                         {"seccompProfile", Json::object({{"type", "RuntimeDefault"}})}})}});
}

}  // namespace

Result<Json> add_probe(Json workload, const ProbeInjection& injection) {
  Json* spec = find_pod_spec(workload);
  if (spec == nullptr) return bad_input("this is no Job or CronJob with a container");
  for (const Json& volume : (*spec)["volumes"].items()) {
    if (volume["name"].text() == probe_volume)
      return bad_input("it has the probe already; start from the original");
  }
  std::vector<std::string> names;
  for (Json& container : spec->find("containers")->items()) {
    const std::string& name = names.emplace_back(container["name"].text());
    const auto& chosen = injection.containers;
    if (chosen.empty() || std::count(chosen.begin(), chosen.end(), name) > 0)
      TRY(guard_container(container, injection));
  }
  for (const std::string& name : injection.containers) {
    if (std::count(names.begin(), names.end(), name) == 0) {
      return bad_input("it has no container `{}`{}", printable(name), did_you_mean(name, names));
    }
  }
  append_to_list(*spec, "initContainers", probe_installer(injection.image));
  append_to_list(*spec, "volumes", Json::object({{"name", probe_volume}, {"emptyDir", Json::object()}}));
  return workload;
}

}  // namespace cofferdam::kube
