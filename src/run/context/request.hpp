// What a caller asks of one run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/sections/config.hpp"
#include "ledger/events/tags.hpp"
#include "run/context/briefing.hpp"
#include "sandbox/backend.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

struct Container;

enum class Intent {
  run,    ///< Commands follow a pass.
  check,  ///< The gate alone.
};

struct Request {
  Intent intent = Intent::run;
  config::Config config;
  std::vector<std::string> command;  ///< Its installation is mounted. Empty if commands come later.
  std::string directory;             ///< The workspace on the host; empty for none, to start in the home.
  std::string start;                 ///< The subfolder of it in which commands start, if any.
  std::string name;                  ///< --name: the sandbox whose home is kept.
  std::string snapshot;              ///< --from.
  std::string task;                  ///< --task: what the user asked for, in their words.
  std::string parent;                ///< The run that this one serves, for a tool server's sandbox.
  std::string owner;                 ///< Whose names and snapshots are meant; empty for the local user.
  bool live = false;                 ///< --live, or `live` in the config.
  bool review = false;               ///< --review.
  bool interactive = false;          ///< A person can be asked before the command starts.
  sandbox::Layers layers;            ///< Only tests change this.
  std::vector<std::string> writable_by_parent;  ///< A symlink in these folders may be the agent's.
  /// The folder for which cache layers are kept. Empty for runs that must leave nothing to the next.
  std::string project;
  events::Tags tags;
  Briefing briefing;
  std::shared_ptr<const Container> container;  ///< Null unless the engine started this run.
  /// If it is null, the session takes the one that the config names.
  std::shared_ptr<const sandbox::Backend> backend;

  /// Whether the user started it with `run` or `check`, as opposed to a job, a drill, a tool server or a
  /// service.
  [[nodiscard]] bool is_users_own() const { return !project.empty() && owner.empty() && parent.empty(); }
};

}  // namespace cofferdam::run
