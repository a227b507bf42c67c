// [files], [env] and [limits].
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::config {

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
};

Result<SandboxSection> read_sandbox_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
