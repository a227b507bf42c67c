// The processes of a build. All are in one user namespace, in which the caller is root.
//
//   builder   shuts itself into a root that holds the system's programs and the build's three folders, leaves
//             the network, and becomes buildah
//   runtime   what buildah takes for runc. It hands each RUN step out, over a socket in the work folder
//   step      outside again, with the host's network for its broker: runs that step (fleet/build_step.hpp)
#pragma once

#include <string>
#include <vector>
#include "base/json/record.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::image {

/// The descriptors that the builder and the step are started with. The third is the step's own.
inline constexpr int build_users_descriptor = 3;
inline constexpr int build_terms_descriptor = 4;
inline constexpr int build_step_descriptor = 5;

/// Where the builder sees the three folders, and what is in the last.
inline constexpr const char* builders_context = "/context";
inline constexpr const char* builders_store = "/store";
inline constexpr const char* builders_work = "/work";
inline constexpr const char* builders_runtime = "/runtime";
inline constexpr const char* step_socket_name = "steps";

/// In a file in memory.
struct BuildTerms {
  std::string context;
  std::string store;
  std::string work;
  std::string scratch;  ///< Holds `work`. The builder sees nothing else of it.
  Json launch;

  void fields(Shape& shape) {
    shape.field("context", context);
    shape.field("store", store);
    shape.field("work", work);
    shape.field("scratch", scratch);
    shape.field("launch", launch);
  }
};

struct StepMount {
  std::string target;
  bool is_bind = false;  ///< Otherwise it is in memory.
  bool writable = false;

  void fields(Shape& shape) {
    shape.field("target", target);
    shape.field("is_bind", is_bind);
    shape.field("writable", writable);
  }
};

struct StepEnd {
  int exit_code = 0;

  void fields(Shape& shape) { shape.field("exit_code", exit_code); }
};

/// Comes with the step's three streams, and then its root and each bind as a detached mount.
struct StepOrder {
  using Reply = StepEnd;
  std::vector<std::string> words;
  Variables variables;
  std::string directory;
  std::string user;
  std::string layer;  ///< buildah's name for the layer that takes the writes.
  std::vector<StepMount> mounts;

  void fields(Shape& shape) {
    shape.field("words", words);
    shape.field("variables", variables);
    shape.field("directory", directory);
    shape.field("user", user);
    shape.field("layer", layer);
    shape.field("mounts", mounts);
  }
};

/// For the builder and the step: joins the build's users, and takes a mount namespace of its own.
Result<BuildTerms> join_build();

/// Returns only on a failure.
Result<int> become_builder(const std::vector<std::string>& words, const Environment& host);

/// `words` are a command line of the OCI runtime interface.
Result<int> act_as_runtime(const std::vector<std::string>& words);

/// The folders of that layer and of those beneath it, lowest first.
Result<std::vector<std::string>> layers_of_step(const BuildTerms& terms, const std::string& layer);

}  // namespace cofferdam::image
