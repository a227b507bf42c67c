// A container: a named sandbox, and a run each time that it starts. The run ends with its first command.
#pragma once

#include <condition_variable>
#include "engine/objects/facilities.hpp"
#include "engine/objects/particulars.hpp"
#include "engine/streams/taps.hpp"
#include "fleet/holder.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Container : public std::enable_shared_from_this<Container> {
 public:
  /// One that was running when its engine died has exited.
  Container(Facilities& facilities, StoredContainer stored);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::string folder() const;
  [[nodiscard]] Particulars particulars() const;
  /// As `particulars`, with no copy. `look` must not call the container.
  template <class Look>
  auto peek(Look look) const {
    const std::lock_guard lock(mutex_);
    return look(now_);
  }
  [[nodiscard]] Status save() const;
  void announce(const std::string& action, Variables attributes = {}) const;

  /// False if it runs already.
  Result<bool> start();
  /// Sends `signal`, or else its own stop signal, and kills it after `seconds`, or else its own. False if it
  /// was not running.
  bool stop(std::optional<int> signal, std::optional<std::int64_t> seconds);
  Status restart(std::optional<int> signal, std::optional<std::int64_t> seconds);
  Status signal(int number);
  Status pause(bool paused);
  /// Its name or its networks. Its peers hear of it at once.
  Status change(const std::function<Status(Particulars&)>& edit);
  /// From now on it does not start. Without `force`, one that runs is left as it is.
  Status retire(bool force);
  /// After `retire`: removes its root and its folder.
  Status erase();
  /// Nobody can find it any more, which is what those who wait for its removal count on.
  void mark_removed();
  /// Returns once no start is under way.
  void await_turn() { const std::lock_guard turn(turn_); }

  enum class Awaited { not_running, next_exit, removed };
  struct Exit {
    int code = 0;
    std::string error;
  };
  /// `ready` is called once no exit can be missed. Nothing if `caller` hangs up.
  std::optional<Exit> wait(Awaited awaited, int caller, const std::function<void()>& ready);

  /// Another command, beside the first.
  Result<std::shared_ptr<fleet::Command>> spawn(fleet::Execution execution);
  /// The first command; null unless it runs.
  [[nodiscard]] std::shared_ptr<fleet::Command> command() const;
  /// One that is stopped gets a run for this.
  Status use_files(const std::function<Status(fleet::Holder&)>& work);

  Log log;
  Taps taps;
  Bell bell;  ///< For output, and for each change of phase.

 private:
  struct Live;

  Result<std::shared_ptr<Live>> launch();
  Result<std::shared_ptr<Live>> open_live(const StoredContainer& stored);
  void follow(std::shared_ptr<Live> live);
  /// Whether it is to start again.
  bool follow_once(Live& live);
  void check_health(Live& live, const HealthCheck& check);
  void settle(Phase phase);
  void kill(Live& live);
  Result<std::shared_ptr<Live>> running() const;

  Facilities& facilities_;
  const std::string id_;
  std::mutex turn_;  ///< Held while a run opens, and while its root is in use with no command. Taken first.
  mutable std::mutex saving_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Particulars now_;
  std::shared_ptr<Live> live_;
  std::uint64_t exits_ = 0;
  std::size_t restarting_ = 0;  ///< Calls of `restart` under way, during which it is not discarded.
  bool is_stop_wanted_ = false;
  bool is_retired_ = false;
  bool is_erased_ = false;  ///< Under `turn_`.
  bool is_removed_ = false;
};

}  // namespace cofferdam::engine
