// What a run and the engine say to each other: a run that is one of its containers, and a run that has an
// engine of its own. On either channel the engine asks and the run answers.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "base/os/environment.hpp"
#include "ledger/events/engine.hpp"
#include "ledger/events/tags.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

struct TrustFile : sandbox::File {
  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("content", content);
    shape.field("mode", mode);
  }
};

/// A part of the parent's file system, as the parent sees it.
struct LentMount {
  std::string target;
  bool writable = false;

  void fields(Shape& shape) {
    shape.field("target", target);
    shape.field("writable", writable);
  }
};

struct Container {
  std::string switchboard;  ///< The socket to which it says `Hello`.
  std::string ticket;
  events::ContainerStart description;
  std::vector<std::uint16_t> published;
  std::vector<std::string> writable_by_others;  ///< A symlink in these folders may be another container's.

  /// The rest is for a container that a sandbox started.
  std::string parent;
  bool borrows_routes = false;  ///< It has none of its own, and its traffic goes through the parent's broker.
  std::vector<TrustFile> trust_files;
  std::vector<LentMount> lent;

  void fields(Shape& shape) {
    shape.field("switchboard", switchboard);
    shape.field("ticket", ticket);
    shape.field("description", description);
    shape.field("published", published);
    shape.field("writable_by_others", writable_by_others);
    shape.field("parent", parent);
    shape.field("borrows_routes", borrows_routes);
    shape.field("trust_files", trust_files);
    shape.field("lent", lent);
  }
};

namespace engine_link {

/// A container's first message, and its only request. The reply brings the channel for its broker, and then a
/// detached mount for each of `Container::lent`.
struct Hello {
  using Reply = Done;
  std::string ticket;

  void fields(Shape& shape) { shape.field("ticket", ticket); }
};

/// The reply brings an unbound TCP socket of the run's network.
struct OpenSocket : Done {
  static constexpr std::string_view verb = "socket";
  using Reply = Done;
};

// The rest is for a run with an engine of its own, which finds these descriptors.

inline constexpr int requests_descriptor = 3;
inline constexpr int notices_descriptor = 4;
inline constexpr int listener_descriptor = 5;
inline constexpr std::uint16_t port = 2375;

/// The first notice.
struct Commission {
  Json document;  ///< The config of every container.
  std::string folder;
  std::string parent;
  events::Tags tags;
  std::vector<TrustFile> trust_files;

  void fields(Shape& shape) {
    shape.field("document", document);
    shape.field("folder", folder);
    shape.field("parent", parent);
    shape.field("tags", tags);
    shape.field("trust_files", trust_files);
  }
};

/// Every later one.
enum class Notice { routes_changed, frozen, thawed };
constexpr auto enum_names(Notice /*notice*/) {
  return std::to_array<std::string_view>({"routes_changed", "frozen", "thawed"});
}

/// The reply has the address inside of each routed name.
struct ListRoutes : Done {
  static constexpr std::string_view verb = "routes";
  using Reply = Variables;
};

/// The reply brings a detached mount.
struct Lend {
  static constexpr std::string_view verb = "lend";
  using Reply = Done;
  std::string path;
  bool writable = false;
  bool make = false;

  void fields(Shape& shape) {
    shape.field("path", path);
    shape.field("writable", writable);
    shape.field("make", make);
  }
};

/// The sandbox is about to see what an image holds.
struct Taint : Done {
  static constexpr std::string_view verb = "taint";
  using Reply = Done;
};

struct Refused : events::EngineRefusal {
  static constexpr std::string_view verb = "refused";
  using Reply = Done;
};

}  // namespace engine_link

}  // namespace cofferdam::run
