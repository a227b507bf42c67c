// What a live run has done to the host, written ahead of each step so that a kill loses nothing of it. Paths
// are absolute.
#pragma once

#include <map>
#include <variant>
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// A path that the run has touched. A later record replaces an earlier one.
struct Touched {
  static constexpr std::string_view verb = "touched";
  std::string path;
  std::size_t slot = 0;  ///< `before` is in `replaced/`, and a text's `after` in `bases/`, under this number.
  Version before;
  Version after;
  bool settled = false;  ///< Otherwise the run is at work on it, and `after` is not known.
  bool partial = false;  ///< `before` is an edit of the user's that lies on top of an earlier one by the run.

  [[nodiscard]] bool is_void() const { return settled && slot == 0; }
  void fields(Shape& shape);
};

/// What the host had when a write to the path was first held.
struct HeldOver {
  static constexpr std::string_view verb = "held";
  std::string path;
  Version host;

  void fields(Shape& shape);
};

/// A link or an empty folder that exists only so that a held file can be shown inside.
struct StandIn {
  static constexpr std::string_view verb = "stand-in";
  std::string path;
  bool gone = false;

  void fields(Shape& shape);
};

/// Not thread-safe.
class LiveLog {
 public:
  using Line = std::variant<Touched, HeldOver, StandIn>;

  /// For the mediator, which keeps the log's lock until it ends.
  static Result<LiveLog> begin(const std::string& stage);
  /// With `wait`, once the mediator has ended.
  static Result<LiveLog> read(const std::string& stage, bool wait);

  void note(Line line);
  /// What was noted outlives a kill from now on. After an error it is written with the next flush.
  Status flush();
  /// Moves `last_sign_of_life` on.
  void beat() const;

  [[nodiscard]] const Touched* find(const std::string& path) const;
  [[nodiscard]] const std::map<std::string, Touched>& touched() const { return touched_; }
  [[nodiscard]] const std::map<std::string, storage::Node>& held_over() const { return held_over_; }
  [[nodiscard]] const std::set<std::string>& stand_ins() const { return stand_ins_; }
  /// In nanoseconds, for a log that was read.
  [[nodiscard]] std::int64_t last_sign_of_life() const { return last_sign_of_life_; }

 private:
  void take(Line line);
  Status compact();

  std::string path_;
  Fd lock_;
  Fd file_;
  std::string unwritten_;
  std::size_t size_ = 0;
  std::size_t lines_ = 0;
  std::int64_t last_sign_of_life_ = 0;
  std::map<std::string, Touched> touched_;
  std::map<std::string, storage::Node> held_over_;
  std::set<std::string> stand_ins_;
};

}  // namespace cofferdam::workspace
