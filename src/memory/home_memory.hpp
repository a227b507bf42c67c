// The memory files of a kept home. A run writes there directly, so they are copied before it starts and
// compared after it ends.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "memory/memory.hpp"
#include "storage/recorder.hpp"

namespace cofferdam::memory {

struct MemoryFile {
  std::string text;
  bool is_link = false;
  bool operator==(const MemoryFile&) const = default;
};

/// All that is needed to judge a run's writes when its supervisor is gone.
struct HomeWatch {
  std::string run;
  MemoryMode mode = MemoryMode::review;
  std::vector<std::string> patterns;  ///< From the top of the home.
  std::vector<std::string> taint;
  std::map<std::string, MemoryFile> before;

  /// Reads the memory files of the home at `folder`, which a run will see at `home_inside`, working in
  /// `directory`.
  static Result<HomeWatch> start(const std::string& folder, const MemoryOptions& options,
                                 const std::string& home_inside, const std::string& directory);
  /// Takes in the watch of a run that joins this one's home. What was there first stays the measure.
  void absorb(const HomeWatch& later);

  [[nodiscard]] Json to_json() const;
  static Result<HomeWatch> from_json(const Json& json);
};

struct HomeOutcome {
  std::vector<Label> labelled;
  std::vector<std::string> exposed;  ///< The memory files that a credential was written to.
};

/// Labels what a tainted run changed, and in review mode puts back the reviewed versions. Doing it again
/// after a crash is harmless. `known` may be null.
Result<HomeOutcome> settle_home_memory(const HomeWatch& watch, const std::string& folder,
                                       const std::string& name, const MemoryLabels& store,
                                       const storage::Recorder& record, const secrets::Matcher* known);

/// A sandbox's labels with their texts, as a snapshot carries them.
Result<Json> pack_home_labels(const MemoryLabels& store, const std::string& name);
/// Stores the texts, and returns the labels for the sandbox `name`.
Result<std::vector<Label>> unpack_home_labels(const MemoryLabels& store, const std::string& name,
                                              const Json& packed);

}  // namespace cofferdam::memory
