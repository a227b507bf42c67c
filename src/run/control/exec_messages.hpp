// What `cofferdam exec` says on a control connection after `verbs::Exec` has been answered. The caller relays
// the command's streams itself, so nothing of its terminal or its files comes near the sandbox.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>
#include "base/json/record.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::run::exec {

/// The reply brings the master and the slave.
struct OpenTerminal : Done {
  static constexpr std::string_view verb = "terminal";
  using Reply = Done;
};

/// Comes with a descriptor for each of `streams`. The reply brings a channel that a `sandbox::Process`
/// follows.
struct Start {
  static constexpr std::string_view verb = "start";
  using Reply = Done;
  std::vector<std::string> words;
  Variables variables;
  std::string directory;     ///< The caller's, on the host.
  std::vector<int> streams;  ///< 0 to 2, and 3 for the controlling terminal.

  void fields(Shape& shape) {
    shape.field("words", words);
    shape.field("variables", variables);
    shape.field("directory", directory);
    shape.field("streams", streams);
  }
};

/// The command printed this, which is evidence like the output of the run's own. It has no reply.
struct Printed {
  static constexpr std::string_view verb = "printed";
  std::string stream;
  std::string bytes;

  void fields(Shape& shape) {
    shape.field("stream", stream);
    shape.field("bytes", bytes);
  }
};

using Message = std::variant<OpenTerminal, Start, Printed>;

}  // namespace cofferdam::run::exec
