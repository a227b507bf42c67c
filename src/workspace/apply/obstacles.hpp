// Finds what must not move: what the user has changed, and all that depends on it.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "workspace/apply/transfer.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// A change, seen in the direction in which it is moving.
struct Move {
  std::size_t index;
  Change* change;
  Direction direction;
  storage::Node found;  ///< What the host had when it was checked.

  [[nodiscard]] Version& from() const {
    return direction == Direction::apply ? change->before : change->after;
  }
  [[nodiscard]] Version& to() const { return direction == Direction::apply ? change->after : change->before; }
  [[nodiscard]] bool adds() const { return !from().node.exists(); }
  [[nodiscard]] bool removes() const { return !to().node.exists(); }
  /// The git folder without whose refs and index it does not move; empty for none.
  [[nodiscard]] const std::string& repository() const;
  [[nodiscard]] bool is_moving() const;
  /// Whether it adds a git object that another run, or the user, has added meanwhile.
  [[nodiscard]] bool is_redundant(const storage::Node& present) const;
  /// Where in the stage the incoming version is, and where the outgoing one goes.
  [[nodiscard]] std::string source(const Stage& stage) const;
  [[nodiscard]] std::string backup(const Stage& stage) const;

  void arrive() const;
  void block(std::string obstacle) const;
};

/// The changes that the journal has moving in `direction`.
std::vector<Move> moves_of(Stage& stage, Direction direction);

/// Blocks each move whose file on the host is not the version that it expects.
void check_host(const Stage& stage, std::vector<storage::Tree>& hosts, std::vector<Move>& moves);
/// Blocks each move that needs a blocked one, and drops all that are blocked from `moves`.
void block_dependants(const Stage& stage, std::vector<storage::Tree>& hosts, std::vector<Move>& moves);

}  // namespace cofferdam::workspace
