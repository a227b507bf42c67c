// What a person can do about untrusted memory, wherever it is: in a stage, a workspace, a home or a tool.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "memory/memory.hpp"

namespace cofferdam::workspace {

struct MemoryEntry {
  std::string id;
  memory::Label label;
  /// For a file that still waits in the stage of `label.run`: which of its changes it is.
  std::optional<std::size_t> change;

  /// "/project/CLAUDE.md", "NAME:~/.claude/CLAUDE.md" or "STORE:KEY". Not escaped.
  [[nodiscard]] std::string name() const;
  /// `{id, store, name, trust, state, sources, run, time}`.
  [[nodiscard]] Json to_json() const;
};

/// A credential that was once written to a memory. Nothing clears this: it is read from the ledger.
struct Exposure {
  std::string name;
  std::string secret;
  std::string fingerprint;
  std::string run;

  /// `{name, exposed, secret, fingerprint, run, advice}`.
  [[nodiscard]] Json to_json() const;
};

class MemoryReview {
 public:
  /// `directory` is where the user is: relative paths start there.
  MemoryReview(storage::Account account, std::string directory)
      : account_(std::move(account)), directory_(std::move(directory)), store_(account_) {}

  /// Oldest first.
  [[nodiscard]] Result<std::vector<MemoryEntry>> list() const;
  [[nodiscard]] Result<std::vector<Exposure>> exposures() const;
  /// By id, by the start of one, or by a name or a path that only one entry has.
  [[nodiscard]] Result<MemoryEntry> find(const std::string& reference) const;
  /// What `trust` would accept, as a patch from the last reviewed version. Safe for a terminal.
  [[nodiscard]] Result<std::string> patch(const MemoryEntry& entry) const;

  /// Later runs see it, and it taints nothing.
  Status trust(const MemoryEntry& entry) const;
  /// Brings back the last reviewed version. If the file was edited since it was labelled, returns where a
  /// copy was put.
  Result<std::optional<std::string>> drop(const MemoryEntry& entry) const;

 private:
  Result<std::vector<MemoryEntry>> staged_entries() const;
  template <class Kind>
  Status record(const MemoryEntry& entry) const;

  storage::Account account_;
  std::string directory_;
  memory::MemoryLabels store_;
};

}  // namespace cofferdam::workspace
