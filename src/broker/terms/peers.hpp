// What the broker of a container and the engine say to each other, on a channel of their own. Nothing here is
// answered in turn. The engine alone decides which container may reach which.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::broker::peers {

/// Every container has one address that starts so, on all of its networks.
inline constexpr std::string_view address_prefix = "198.19.";
/// Where a published port's connections come from.
inline constexpr const char* gateway_address = "198.19.0.1";
/// Stands for the address of the peers that do not run.
inline constexpr const char* absent_address = "0.0.0.0";
/// Dials that may wait for the engine. So few fit a socket's buffer, and neither side blocks the other.
inline constexpr std::size_t dials_under_way = 64;
/// The mark of the packets that the broker sends itself.
inline constexpr std::uint32_t own_mark = 1;

/// From the broker: something inside wants a connection.
struct Dial {
  std::uint64_t number = 0;
  std::string address;
  std::uint16_t port = 0;

  void fields(Shape& shape) {
    shape.field("number", number);
    shape.field("address", address);
    shape.field("port", port);
  }
};

/// Comes with a socket that is connecting, unless there is a `refusal`.
struct Dialled {
  static constexpr std::string_view verb = "dialled";
  std::uint64_t number = 0;
  std::string peer;  ///< Its name. Empty for a borrowed route, whose own broker keeps the record.
  std::string refusal;

  void fields(Shape& shape) {
    shape.field("number", number);
    shape.field("peer", peer);
    shape.field("refusal", refusal);
  }
};

/// From now on these names, and no others, lead to `address`. A name may be a route's wildcard.
struct Named {
  static constexpr std::string_view verb = "named";
  std::string address;
  std::vector<std::string> names;

  void fields(Shape& shape) {
    shape.field("address", address);
    shape.field("names", names);
  }
};

/// Comes with a client of a published port, and a connection inside.
struct Published : Done {
  static constexpr std::string_view verb = "published";
};

using News = std::variant<Dialled, Named, Published>;

}  // namespace cofferdam::broker::peers
