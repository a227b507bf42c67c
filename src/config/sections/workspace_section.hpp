// [workspace], [snapshots] and [memory].
#pragma once

#include <optional>

#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "memory/memory.hpp"
#include "snapshot/snapshot.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::config {

struct WorkspaceSection {
  /// The home that runs keep when no `--name` is given.
  std::optional<storage::SandboxName> name;
  bool trusted = false;    ///< The workspace's files do not taint a run.
  bool review = false;     ///< Every change waits, as with `--review`.
  bool repository = true;  ///< A run from a subfolder gets the whole checkout.
  snapshot::SnapshotOptions snapshots;
  memory::MemoryOptions memory;
};

Result<WorkspaceSection> read_workspace_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
