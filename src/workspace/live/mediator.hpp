// A live workspace is read-only inside. Each system call that would change it waits for the mediator, a
// process outside, which judges the path, makes the change itself and passes the descriptor in. Reads are the
// kernel's own. If the mediator is slow, writes wait; if it is dead, they fail.
#pragma once

#include <thread>
#include "base/worker/worker.hpp"
#include "sandbox/sandbox.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// The supervisor's end.
class Mediator {
 public:
  /// Both are called from a thread of its own.
  struct Listeners {
    std::function<void(const std::string&)> tell;
    std::function<void(Error)> lost;
  };

  /// It begins to survey the workspace. `ignore_lists` are the files inside that tell git what to ignore.
  static Result<std::unique_ptr<Mediator>> start(const Stage& stage, const sandbox::Spec& spec,
                                                 std::vector<std::string> ignore_lists, Listeners listeners);
  Mediator(std::unique_ptr<Worker> worker, Listeners listeners);
  /// Once the sandbox has ended. Waits until the mediator has noted what the run left.
  ~Mediator();

  Status serve(sandbox::Mediation sandbox);

 private:
  std::unique_ptr<Worker> worker_;
  std::atomic<bool> ending_ = false;
  std::thread listener_;
};

}  // namespace cofferdam::workspace
