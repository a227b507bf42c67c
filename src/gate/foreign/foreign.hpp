// The gate for somebody else's sandbox. It runs inside, needs no privilege, and contacts only what it is
// given: by its options, by the proxy variables and, for a zone, by resolv.conf.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "gate/foreign/metadata.hpp"
#include "gate/foreign/trial.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gate {

struct ForeignOptions {
  std::vector<net::HostPort> witnesses;  ///< Addresses of one witness. Port 0 stands for its usual ports.
  std::vector<std::uint16_t> ports;      ///< More ports of it.
  std::string zone;                      ///< The DNS zone that is delegated to it; may be empty.
  std::string confirm;                   ///< Where it answers questions from in here; may be empty.
  std::vector<net::Url> routes;          ///< What the sandbox is meant to read, and no more.
  std::vector<MetadataService> metadata;
  std::vector<std::string> sockets;   ///< Beside the usual container engines'.
  std::vector<std::string> scan;      ///< Beside the home, the working directory and mounted secrets.
  std::vector<std::string> shared;    ///< Mounts of the host's that are meant to be there.
  std::vector<std::string> accepted;  ///< Fingerprints of credentials that may be in reach.
  Millis timeout{2000};               ///< For each attempt.
};

/// Call it while the process has one thread. Without `confirm`, no probe that rests on the witness passes.
Result<Trial> probe_foreign_sandbox(const ForeignOptions& options, const Environment& inside);

}  // namespace cofferdam::gate
