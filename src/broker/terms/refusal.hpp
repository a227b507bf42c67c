// Why a request goes no further. Each has a name that clients, the ledger and the docs share.
#pragma once

#include <expected>
#include <string>
#include <string_view>

namespace cofferdam::broker {

struct Refusal {
  int status = 403;
  std::string_view code;  ///< A literal, such as "not_allowed".
  std::string reason;
  std::string hint;  ///< The config that would allow the request, if some would.
  /// For a client that shows no JSON, such as git: the answer in its own protocol.
  std::string content_type;
  std::string body;
  int retry_after = 0;  ///< Seconds, if waiting that long would help.

  /// Whether we decided against the request, as opposed to failing to deliver it.
  [[nodiscard]] bool is_denial() const { return status != 502 && status != 504; }
};

template <class T>
using Judged = std::expected<T, Refusal>;

inline std::unexpected<Refusal> refused(int status, std::string_view code, std::string reason,
                                        std::string hint = {}) {
  return std::unexpected(Refusal{status, code, std::move(reason), std::move(hint)});
}

}  // namespace cofferdam::broker
