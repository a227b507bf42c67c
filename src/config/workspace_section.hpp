// [workspace], [snapshots] and [memory].
#pragma once

#include <optional>

#include "base/fields.hpp"
#include "config/origin.hpp"
#include "workspace/memory.hpp"
#include "workspace/sandbox_name.hpp"
#include "workspace/snapshot.hpp"

namespace cofferdam::config {

struct WorkspaceSection {
  /// The home that runs keep when no `--name` is given.
  std::optional<workspace::SandboxName> name;
  bool trusted = false;    ///< The workspace's files do not taint a run.
  bool review = false;     ///< Every change waits, as with `--review`.
  bool repository = true;  ///< A run from a subfolder gets the whole checkout.
  workspace::SnapshotOptions snapshots;
  workspace::MemoryOptions memory;
};

Result<WorkspaceSection> read_workspace_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
