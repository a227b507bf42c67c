// A workspace for the length of one run: what to mount before it, and what becomes of its changes after.
#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "storage/recorder.hpp"
#include "workspace/review/count.hpp"
#include "workspace/stage/intake.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// Not thread-safe.
class GuardedWorkspace {
 public:
  GuardedWorkspace() = default;
  GuardedWorkspace(const GuardedWorkspace&) = delete;
  ~GuardedWorkspace();

  /// `header.roots` holds the workspace; its repository is added if that lies outside. Starts no thread.
  Status prepare(const std::string& state, StageHeader header);
  [[nodiscard]] Stage& stage() { return *stage_; }
  /// Returns warnings about files that cannot be staged.
  std::vector<std::string> look_ahead();
  /// Has a thread remove the stages that earlier runs set aside.
  void clear_spent();

  /// Commands are about to start. A large workspace is surveyed by a thread from now on, so that neither the
  /// gate nor the end of the run need wait for that.
  Status begin();

  /// After the last process has ended: applies the ordinary changes and lists those of a live run.
  /// Adds lines for the user to `summary`. `known` may be null.
  Status conclude(const storage::Recorder& record, const secrets::Matcher* known,
                  std::vector<std::string>& summary);

  /// After `conclude`.
  [[nodiscard]] FileCount files_changed() const { return files_changed_; }

 private:
  FileCount files_changed_;
  std::optional<Stage> stage_;

  Baseline baseline_;
  std::atomic<bool> cancelled_ = false;
  std::future<Result<Survey>> survey_;
  bool is_large_ = false;

  std::atomic<bool> ended_ = false;
  std::optional<std::promise<void>> ending_;  ///< Broken at the end, to wake the thread of `originals_`.
  std::future<Originals> originals_;
  std::future<void> clearing_;
};

}  // namespace cofferdam::workspace
