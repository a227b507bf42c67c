// The first packet of a TCP connection over IPv4, as a raw socket gives it, and the two answers to it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cofferdam::broker {

class Syn {
 public:
  /// Nothing if `packet` is anything else.
  static std::optional<Syn> read(std::string_view packet);

  /// The client's address and port, in six bytes as they are on the wire.
  [[nodiscard]] std::string client() const;
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::uint16_t port() const;

  /// The packet once more. Loopback left its checksum out.
  [[nodiscard]] std::string repeated() const;
  /// What makes the client's `connect` fail with ECONNREFUSED.
  [[nodiscard]] std::string refusal() const;

 private:
  Syn(std::string_view from, std::string_view to, std::string_view segment)
      : from_(from), to_(to), segment_(segment) {}

  std::string from_;
  std::string to_;
  std::string segment_;
};

}  // namespace cofferdam::broker
