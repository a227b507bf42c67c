// [sandbox], [files], [env] and [limits].
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::config {

/// One [[sandbox.mount]]. With neither `source` nor `volume` it is a tmpfs.
struct ImageMount {
  std::string target;
  std::string source;  ///< Absolute.
  std::string volume;
  bool writable = false;
  std::uint64_t size = 0;
};

/// [sandbox]. The other keys count only in a run that has an image, wherever that is named.
struct ImageSection {
  std::string image;  ///< A path in it is absolute. Empty for the host's programs.
  std::string user;
  std::string workdir;
  std::string hostname;
  Variables hosts;      ///< From names to addresses, for /etc/hosts.
  bool gvisor = false;  ///< `backend`, which needs no image.
  bool sudo = false;
  bool read_only = false;
  std::vector<ImageMount> mounts;
  /// Only for a step of a build, whose root is this folder itself. It is made of those layers, lowest first.
  std::string step_root;
  std::vector<std::string> step_layers;
};

struct SandboxSection {
  std::vector<std::string> read;  ///< Absolute and normalised, like `write` and `hide`.
  std::vector<std::string> write;
  std::vector<std::string> hide;
  std::vector<std::string> cache;
  std::vector<std::string> programs;  ///< Absolute paths, and names to look up on PATH.
  std::vector<std::string> protect;   ///< As written: paths or globs.
  bool live = false;
  std::vector<std::string> pass;
  Variables set;
  sandbox::Limits limits;
  std::optional<std::uint64_t> tokens;  ///< The broker enforces this limit.
  ImageSection image;
};

Result<SandboxSection> read_sandbox_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
