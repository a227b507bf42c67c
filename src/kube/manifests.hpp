// A jobs file as Kubernetes objects: Indexed Jobs, their ConfigMaps and one NetworkPolicy.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "batch/jobs.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::kube {

/// Every object and pod of a batch has this label, with the batch's name.
inline constexpr const char* batch_label = "cofferdam/batch";
/// On a Job and its pods: which line of the file its index 0 is, and which file that was.
inline constexpr const char* first_job_annotation = "cofferdam/first-job";
inline constexpr const char* jobs_digest_annotation = "cofferdam/jobs-sha256";

/// A longer file is split over several Jobs, because a ConfigMap holds 1 MiB.
inline constexpr std::size_t max_jobs_in_part = 10000;
inline constexpr std::size_t max_part_size = std::size_t{900} << 10;

struct ClusterOptions {
  std::string name;
  std::string space;  ///< The namespace; empty for kubectl's own.
  std::string image;
  unsigned parallel = 10;
  /// A file in the kubelet's seccomp folder, or "unconfined".
  std::string seccomp = "cofferdam.json";
  std::string cpu = "250m";
  std::string memory = "1Gi";
  std::vector<std::uint16_t> more_ports;
  std::string campaign;
  std::string bundles;  ///< A PersistentVolumeClaim on which each pod leaves a signed bundle; empty for none.
  /// Resolvers on the node's own network, which no pod selector matches. NodeLocal DNSCache usually has the
  /// first of these, and under Kubespray the second.
  std::vector<std::string> resolvers = {"169.254.20.10", "169.254.25.10"};
};

struct Manifests {
  Json list;                             ///< A v1 List, in the order in which to create its items.
  std::vector<std::string> secret_keys;  ///< What the Secret NAME-secrets must hold.
};

/// Whether `name` can name a batch or a namespace.
Status check_cluster_name(std::string_view name, std::size_t max_length);
std::string digest_of_jobs(const std::vector<batch::Job>& jobs);
Result<Manifests> make_manifests(const std::vector<batch::Job>& jobs, const config::Config& config,
                                 const ClusterOptions& options, const Environment& host);
/// The profile that `ClusterOptions::seccomp` names, to be put on each node.
std::string_view pod_seccomp_profile();

}  // namespace cofferdam::kube
