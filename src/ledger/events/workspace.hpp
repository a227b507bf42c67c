// The events about what outlives a run: changes to the workspace, memory and snapshots.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct WorkspaceChanges {
  std::string directory;
  std::size_t changes = 0;
  std::vector<std::string> paths;

  void fields(Shape& shape) {
    shape.field("directory", directory);
    shape.field("changes", changes, "how many");
    shape.field("paths", paths, "up to 100, protected ones first");
  }
};

struct WorkspaceHeld : WorkspaceChanges {
  static constexpr std::string_view kind = "workspace.held";
  static constexpr std::string_view meaning = "Changes wait for review.";
};

struct WorkspaceApplied : WorkspaceChanges {
  static constexpr std::string_view kind = "workspace.applied";
  static constexpr std::string_view meaning = "Changes reached the host.";
};

struct WorkspaceConflict : WorkspaceChanges {
  static constexpr std::string_view kind = "workspace.conflict";
  static constexpr std::string_view meaning = "Changes could not be applied or undone.";
};

struct WorkspaceDiscarded : WorkspaceChanges {
  static constexpr std::string_view kind = "workspace.discarded";
  static constexpr std::string_view meaning = "Changes were dropped.";
};

struct WorkspaceUndone : WorkspaceChanges {
  static constexpr std::string_view kind = "workspace.undone";
  static constexpr std::string_view meaning = "Changes were taken back.";
};

struct WorkspaceUnexamined {
  static constexpr std::string_view kind = "workspace.unexamined";
  static constexpr std::string_view meaning = "Folders were too deep to search for protected paths.";
  std::string directory;
  std::size_t folders = 0;
  std::string first;

  void fields(Shape& shape) {
    shape.field("directory", directory);
    shape.field("folders", folders, "how many");
    shape.field("first", first);
  }
};

struct MemoryLabelled {
  static constexpr std::string_view kind = "memory.labelled";
  static constexpr std::string_view meaning = "A tainted run wrote to [memory](memory.md).";
  std::string store;
  std::string name;
  std::optional<std::vector<std::string>> sources;
  std::size_t facts = 0;
  std::optional<std::string> source;

  void fields(Shape& shape) {
    shape.field("store", store, "`workspace`, `home` or `mcp:NAME`");
    shape.sparse("name", name, "of a file");
    shape.field("sources", sources, "of the taint, for a file");
    shape.sparse("facts", facts, "how many, for a tool server");
    shape.field("source", source, "of the taint, for a tool server");
  }
};

struct MemoryWithheld {
  static constexpr std::string_view kind = "memory.withheld";
  static constexpr std::string_view meaning = "Labelled facts were taken out of a tool's result.";
  std::string store;
  std::size_t facts = 0;

  void fields(Shape& shape) {
    shape.field("store", store, "`mcp:NAME`");
    shape.field("facts", facts, "how many");
  }
};

struct MemoryItem {
  std::string store;
  std::string name;

  void fields(Shape& shape) {
    shape.field("store", store);
    shape.field("name", name);
  }
};

struct MemoryTrusted : MemoryItem {
  static constexpr std::string_view kind = "memory.trusted";
  static constexpr std::string_view meaning = "A person lifted a label.";
};

struct MemoryDropped : MemoryItem {
  static constexpr std::string_view kind = "memory.dropped";
  static constexpr std::string_view meaning = "A person dropped what was labelled.";
};

struct SnapshotItem {
  std::string id;
  std::string name;
  std::string owner;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("name", name, "of its sandbox");
    shape.field("owner", owner);
  }
};

struct SnapshotSaved : SnapshotItem {
  static constexpr std::string_view kind = "snapshot.saved";
  static constexpr std::string_view meaning = "A snapshot was saved. It belongs to no run.";
};

struct SnapshotImported : SnapshotItem {
  static constexpr std::string_view kind = "snapshot.imported";
  static constexpr std::string_view meaning = "A snapshot was imported. It belongs to no run.";
};

struct SnapshotExported : SnapshotItem {
  static constexpr std::string_view kind = "snapshot.exported";
  static constexpr std::string_view meaning = "A snapshot was exported. It belongs to no run.";
};

struct SnapshotDeleted : SnapshotItem {
  static constexpr std::string_view kind = "snapshot.deleted";
  static constexpr std::string_view meaning = "A snapshot was deleted. It belongs to no run.";
};

struct SnapshotExpired : SnapshotItem {
  static constexpr std::string_view kind = "snapshot.expired";
  static constexpr std::string_view meaning = "A snapshot has expired. It belongs to no run.";
};

struct SnapshotRestored {
  static constexpr std::string_view kind = "snapshot.restored";
  static constexpr std::string_view meaning = "The run's home starts from a snapshot.";
  std::string id;
  std::string name;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("name", name, "of the run's sandbox");
  }
};

}  // namespace cofferdam::events
