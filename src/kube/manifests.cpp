#include "kube/manifests.hpp"

#include <algorithm>

#include "base/embedded.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "kube/pod_config.hpp"
#include "net/sockets.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::kube {

/// The files of assets/: the fixed parts of the manifests.
EmbeddedFiles assets();

namespace {

struct ManifestPart {
  std::size_t first = 0;
  std::size_t count = 0;
  std::string lines;
};

/// The fixed settings are data, in assets/kubernetes/, so that they can be read as the manifests that they
/// are.
Json manifest_template(std::string_view name) {
  return parse_json(assets().find(fmt::format("{}.json", name)).value_or("")).value_or(Json());
}

Json& member_at(Json& value, std::initializer_list<std::string_view> path) {
  Json* place = &value;
  for (const std::string_view key : path) {
    if (place->find(key) == nullptr) place->set(key, Json());
    place = place->find(key);
  }
  return *place;
}

Json object_metadata(const ClusterOptions& options, const std::string& name) {
  Json metadata = Json::object({{"name", name}, {"labels", Json::object({{batch_label, options.name}})}});
  if (!options.space.empty()) metadata.set("namespace", options.space);
  return metadata;
}

Result<Json> make_network_policy(const ClusterOptions& options, std::set<std::uint16_t> ports) {
  Json policy = manifest_template("network-policy");
  policy.set("metadata", object_metadata(options, options.name));
  member_at(policy, {"spec", "podSelector", "matchLabels"}).set(batch_label, options.name);
  ports.insert(options.more_ports.begin(), options.more_ports.end());
  std::vector<Json>& egress = member_at(policy, {"spec", "egress"}).items();
  for (const std::string& resolver : options.resolvers) {
    const auto address = net::SocketAddress::numeric(resolver, 0);
    if (!address) return bad_input("--dns takes a numeric address, not `{}`", printable(resolver, 80));
    const std::string block = address->host() + (address->family() == AF_INET6 ? "/128" : "/32");
    member_at(egress.front(), {"to"}).push(Json::object({{"ipBlock", Json::object({{"cidr", block}})}}));
  }
  // A rule with an empty list of ports would allow them all.
  if (ports.empty()) egress.pop_back();
  for (const std::uint16_t port : ports) {
    member_at(egress.back(), {"ports"}).push(Json::object({{"protocol", "TCP"}, {"port", port}}));
  }
  return policy;
}

Json make_pod_spec(const ClusterOptions& options, const PodConfig& pod, const std::string& name) {
  Json spec = manifest_template("pod");
  member_at(spec, {"securityContext", "seccompProfile"}) =
      options.seccomp == "unconfined"
          ? Json::object({{"type", "Unconfined"}})
          : Json::object({{"type", "Localhost"}, {"localhostProfile", options.seccomp}});
  Json& container = member_at(spec, {"containers"}).items().front();
  container.set("image", options.image);
  member_at(container, {"resources", "requests"}).set("cpu", options.cpu).set("memory", options.memory);
  member_at(container, {"resources", "limits"}).set("memory", options.memory);
  member_at(member_at(container, {"envFrom"}).items().front(), {"secretRef"})
      .set("name", options.name + "-env");

  const auto mount = [&](const std::string& volume, const std::string& path, std::string_view kind,
                         Json source) {
    member_at(spec, {"volumes"})
        .push(Json::object({{"name", volume}, {std::string(kind), std::move(source)}}));
    member_at(container, {"volumeMounts"})
        .push(Json::object(
            {{"name", volume}, {"mountPath", path}, {"readOnly", kind == "configMap" || kind == "secret"}}));
  };
  mount("job", pod_job_folder, "configMap", Json::object({{"name", name}}));
  if (!pod.secret_keys.empty()) {
    Json items;
    for (const std::string& key : pod.secret_keys) items.push(Json::object({{"key", key}, {"path", key}}));
    mount("secrets", pod_secrets_folder, "secret",
          Json::object({{"secretName", options.name + "-secrets"}, {"defaultMode", 0440}, {"items", items}}));
  }
  Json& command = member_at(container, {"command"});
  // The kubelet expands $(NAME) in a command, and reads $$ as $.
  if (!options.campaign.empty()) command.push("--campaign=" + replace_all(options.campaign, "$", "$$"));
  if (!options.bundles.empty()) {
    command.push(fmt::format("--bundles={}", pod_bundles_folder))
        .push(fmt::format("--key={}/key.pem", pod_signing_folder));
    mount("signing", pod_signing_folder, "secret",
          Json::object({{"secretName", options.name + "-signing"},
                        {"defaultMode", 0440},
                        {"items", Json::array({Json::object({{"key", "key.pem"}, {"path", "key.pem"}})})}}));
    mount("bundles", pod_bundles_folder, "persistentVolumeClaim",
          Json::object({{"claimName", options.bundles}}));
  }
  std::size_t count = 0;
  for (const std::string& folder : pod.writable) {
    if (folder != "/tmp") mount(fmt::format("writable-{}", count++), folder, "emptyDir", Json::object());
  }
  return spec;
}

Result<std::vector<ManifestPart>> split_into_parts(const std::vector<batch::Job>& jobs,
                                                   std::size_t config_size) {
  std::vector<ManifestPart> parts;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const batch::Job& job = jobs[index];
    const std::string line = job.written.dump() + "\n";
    if (!job.snapshot.empty() || (!job.directory.empty() && !job.directory.starts_with('/'))) {
      return bad_input(
          "job `{}` names a snapshot or a relative `directory` of this machine; a pod has only its image",
          printable(job.name()));
    }
    if (!job.image.empty())
      return bad_input("job `{}` names an image; on a cluster every job has the one of --image",
                       printable(job.name()));
    if (const auto found = secrets::detect(line); !found.empty()) {
      return bad_input(
          "job `{}` holds a credential ({}), which a ConfigMap would publish; put it under [secrets]",
          printable(job.name()), found.front().finding.kind);
    }
    if (config_size + line.size() > max_part_size) {
      return bad_input("job `{}` and the config are longer than {} together; move its data into the image",
                       printable(job.name()), format_size(max_part_size));
    }
    if (parts.empty() || parts.back().count == max_jobs_in_part ||
        config_size + parts.back().lines.size() + line.size() > max_part_size) {
      parts.push_back({.first = index});
    }
    parts.back().lines += line;
    ++parts.back().count;
  }
  return parts;
}

}  // namespace

Status check_cluster_name(std::string_view name, std::size_t max_length) {
  if (!name.empty() && name.size() <= max_length && !name.starts_with('-') && !name.ends_with('-') &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos) {
    return {};
  }
  return bad_input("`{}` is no name for Kubernetes; use up to {} small letters, digits and inner hyphens",
                   printable(name, 80), max_length);
}

std::string digest_of_jobs(const std::vector<batch::Job>& jobs) {
  Sha256 digest;
  for (const batch::Job& job : jobs) digest.update(job.written.canonical());
  return to_hex(digest.finish());
}

Result<Manifests> make_manifests(const std::vector<batch::Job>& jobs, const config::Config& config,
                                 const ClusterOptions& options, const Environment& host) {
  // A pod's host name is NAME-PART-INDEX, and has 63 characters at most.
  TRY(check_cluster_name(options.name, 45));
  if (!options.space.empty()) TRY(check_cluster_name(options.space, 63));
  if (!options.bundles.empty()) TRY(check_cluster_name(options.bundles, 253));
  if (!options.bundles.empty() && options.campaign.empty()) return bad_input("--bundles needs --campaign");
  if (config.gate->require_drill)
    return bad_input(
        "a pod starts with an empty ledger, which holds no drill; take `require_drill` out of [gate]");
  const PodConfig pod = TRY(make_pod_config(config, host));
  const std::vector<ManifestPart> parts = TRY(split_into_parts(jobs, pod.files.dump().size()));
  const std::string digest = digest_of_jobs(jobs);

  // The policy comes first, so that no pod starts without it.
  Json items = Json::array({TRY(make_network_policy(options, pod.ports))});
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const ManifestPart& part = parts[index];
    const std::string name = parts.size() == 1 ? options.name : fmt::format("{}-{}", options.name, index);
    Json metadata = object_metadata(options, name);
    items.push(Json::object({{"apiVersion", "v1"},
                             {"kind", "ConfigMap"},
                             {"metadata", metadata},
                             {"immutable", true},
                             {"data", Json(pod.files).set(pod_jobs_file, part.lines)}}));

    metadata.set("annotations", Json::object({{first_job_annotation, std::to_string(part.first)},
                                              {jobs_digest_annotation, digest}}));
    Json job = manifest_template("job").set("metadata", metadata);
    member_at(job, {"spec"})
        .set("completions", part.count)
        .set("parallelism", std::clamp<std::size_t>(options.parallel / parts.size(), 1, part.count));
    member_at(job, {"spec", "template"})
        .set("metadata",
             Json::object({{"labels", metadata["labels"]}, {"annotations", metadata["annotations"]}}))
        .set("spec", make_pod_spec(options, pod, name));
    items.push(std::move(job));
  }
  return Manifests{Json::object({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}),
                   pod.secret_keys};
}

std::string_view pod_seccomp_profile() {
  return assets().find("seccomp.json").value_or("");
}

}  // namespace cofferdam::kube
