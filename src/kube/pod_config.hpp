// A config as a pod needs it: with no path of this machine in it, and no secret's value.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "config/sections/config.hpp"

namespace cofferdam::kube {

/// Where a pod's supervisor finds its ConfigMap and its Secret. Neither is mounted in the sandbox.
inline constexpr const char* pod_job_folder = "/var/run/cofferdam/job";
inline constexpr const char* pod_secrets_folder = "/var/run/cofferdam/secrets";
inline constexpr const char* pod_signing_folder = "/var/run/cofferdam/signing";
inline constexpr const char* pod_bundles_folder = "/var/run/cofferdam/bundles";
inline constexpr const char* pod_config_file = "config.json";
inline constexpr const char* pod_jobs_file = "jobs.jsonl";

struct PodConfig {
  Json files;                            ///< For the ConfigMap: the config, and the files that it refers to.
  std::vector<std::string> secret_keys;  ///< What the Secret must hold.
  std::set<std::string> writable;        ///< Folders that need a volume.
  std::set<std::uint16_t> ports;         ///< The ports that the broker dials for the routes.
};

/// Refuses what cannot work in a pod, and says why.
Result<PodConfig> make_pod_config(const config::Config& config, const Environment& host);

}  // namespace cofferdam::kube
