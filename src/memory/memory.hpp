// Labels on what tainted runs wrote into an agent's memory. A label ends only when a person trusts or drops
// it: later runs and edits add to its sources.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::memory {

/// What later runs get of memory that nobody has reviewed.
enum class MemoryMode : std::uint8_t {
  review,  ///< The last reviewed version.
  taint,   ///< The new version, which taints them.
  off,     ///< The new version, with no label.
};
constexpr std::array<std::string_view, 3> enum_names(MemoryMode /*mode*/) {
  return {"review", "taint", "off"};
}

struct MemoryOptions {
  MemoryMode mode = MemoryMode::review;
  /// Patterns beside the built-in ones. Those that start with "~/" are in the sandbox's home.
  std::vector<std::string> files;
};

enum class MemoryKind : std::uint8_t { workspace, home, tool };

enum class LabelState : std::uint8_t {
  withheld,  ///< Later runs must not see the item.
  visible,   ///< Later runs see it, and are tainted.
  dropped,   ///< A tool's item that a person rejected. Its server still has it, so it stays hidden for good.
};

std::string_view name_of(MemoryKind kind);
std::string_view name_of(LabelState state);

struct Label {
  MemoryKind kind = MemoryKind::tool;
  std::string scope;  ///< The workspace's path, the sandbox's name, or what identifies a tool's store.
  std::string item;   ///< A path below the scope, or a tool's own key for one fact. Any bytes.
  std::vector<std::string> sources;  ///< What had tainted the runs that wrote it.
  std::string run;                   ///< The last run that wrote it.
  Time time = now();
  LabelState state = LabelState::withheld;
  std::string written;        ///< From `keep_text`: what was written. Empty if the item was removed.
  std::string reviewed;       ///< From `keep_text`: the last reviewed version. Empty if there was none.
  bool written_link = false;  ///< The text is the target of a symlink.
  bool reviewed_link = false;
  std::string scope_identity;  ///< Finds a workspace again after it is renamed.
  std::string item_identity;   ///< Likewise for a file.

  /// What `cofferdam memory` calls it; follows from kind, scope and item.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] Json to_json() const;
  static Result<Label> from_json(const Json& json);
};

/// One owner's labels. Holds nothing open; safe from any thread and process.
class MemoryLabels {
 public:
  static constexpr std::size_t max_text = std::size_t{16} << 20;
  static constexpr std::size_t max_sources = 16;

  explicit MemoryLabels(const storage::Account& account) : folder_(account.folder("memory")) {}

  /// Oldest first. With no labels this costs one failed `open`.
  [[nodiscard]] Result<std::vector<Label>> list(MemoryKind kind) const;
  [[nodiscard]] Result<std::vector<Label>> list(MemoryKind kind, std::string_view scope) const;
  [[nodiscard]] Result<std::vector<Label>> list_all() const;

  /// Durable on return. A label with the same id is replaced, but passes on its sources, and its reviewed
  /// version too.
  Status put(const std::vector<Label>& labels) const;
  Status remove(const std::vector<Label>& labels) const;

  /// Stores a text for a label that is about to be put, and returns its key.
  [[nodiscard]] Result<std::string> keep_text(std::string_view text) const;
  [[nodiscard]] Result<std::string> text(const std::string& key) const;

 private:
  Status store(MemoryKind kind, const std::vector<Label>& labels) const;
  Status forget_texts(const std::vector<Label>& former) const;

  std::string folder_;
};

}  // namespace cofferdam::memory
