// All that there is to say about a container at one moment.
#pragma once

#include "engine/terms/recipe.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::engine {

/// What outlasts the engine.
struct StoredContainer {
  std::string id;
  std::string name;
  std::string image_id;
  std::string address;
  Time created;
  Recipe recipe;
  std::string run;  ///< The latest.
  std::optional<Time> started;
  std::optional<Time> finished;  ///< Empty while it runs.
  int exit_code = 0;
  std::string error;
  std::string limit;  ///< The key of [limits] that ended it, if one did.
  std::int64_t restarts = 0;

  /// The named sandbox that holds its root.
  [[nodiscard]] storage::SandboxName kept_as() const {
    return storage::SandboxName::after("container-" + id.substr(0, 32));
  }

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("name", name);
    shape.field("image_id", image_id);
    shape.field("address", address);
    shape.field("created", created);
    shape.field("recipe", recipe);
    shape.sparse("run", run);
    shape.field("started", started);
    shape.field("finished", finished);
    shape.field("exit_code", exit_code);
    shape.sparse("error", error);
    shape.sparse("limit", limit);
    shape.sparse("restarts", restarts);
  }
};

enum class Phase { created, running, paused, restarting, exited };

constexpr auto enum_names(Phase /*phase*/) {
  return std::to_array<std::string_view>({"created", "running", "paused", "restarting", "exited"});
}

struct HealthTrial {
  Time start;
  Time end;
  int exit_code = 0;
  std::string output;
};

struct Health {
  std::string status;               ///< "starting", "healthy" or "unhealthy"; empty with no check.
  std::int64_t failures = 0;        ///< In a row.
  std::vector<HealthTrial> trials;  ///< The latest.
};

struct Particulars : StoredContainer {
  Phase phase = Phase::created;
  Health health;
  std::vector<PortBinding> bound;

  [[nodiscard]] bool is_active() const { return phase != Phase::created && phase != Phase::exited; }
};

}  // namespace cofferdam::engine
