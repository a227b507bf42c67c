// One request of Docker's API, and the ways to answer it.
#pragma once

#include <span>
#include "engine/objects/inventory.hpp"
#include "engine/terms/filters.hpp"
#include "net/http/server.hpp"

namespace cofferdam::engine {

/// The newest version whose fields the engine knows, and the oldest that it answers.
inline constexpr const char* api_version = "1.44";
inline constexpr const char* oldest_api_version = "1.24";

struct Call {
  Inventory& engine;
  const net::HttpRequest& request;
  net::HttpResponder& responder;
  std::string name;         ///< What stands for the `*` of the path.
  bool is_reapers = false;  ///< It comes from Testcontainers' reaper.

  [[nodiscard]] std::string query(std::string_view key) const { return request.query(key).value_or(""); }
  /// Each value of a parameter that may be repeated.
  [[nodiscard]] std::vector<std::string> queries(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] Result<std::optional<std::int64_t>> integer(std::string_view key) const;
  [[nodiscard]] Result<Filters> filters(std::initializer_list<std::string_view> known) const {
    return Filters::parse(query("filters"), known);
  }
  /// Null if there is none.
  [[nodiscard]] Result<Json> body() const;
  /// The reaper sees only what Testcontainers have labelled, and no reaper.
  [[nodiscard]] bool may_see(const Variables& labels) const;
  [[nodiscard]] Result<std::shared_ptr<Container>> container() const;
  /// Refuses a platform that is not this machine's.
  [[nodiscard]] Status check_platform() const;

  Status send(const Json& value, int status = 200) const;
  Status send_status(int status) const;
  Status begin(std::string type) const;
};

/// A handler's error is sent in Docker's shape, unless it has begun to answer.
struct Operation {
  std::string_view method;
  std::string_view path;  ///< With at most one `*`, which may stand for slashes too.
  Status (*handle)(Call& call);
  bool is_for_reaper = false;
  bool streams_body = false;
};

std::span<const Operation> system_operations();
std::span<const Operation> container_operations();
std::span<const Operation> stream_operations();
std::span<const Operation> archive_operations();
std::span<const Operation> image_operations();
std::span<const Operation> network_operations();
std::span<const Operation> volume_operations();

/// As Go names it: "amd64".
std::string machine_architecture();
std::int64_t to_seconds(Time time);

}  // namespace cofferdam::engine
