// Counts the tokens of one request to a model against the run's limit, while its response streams.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "broker/inspect/filter.hpp"
#include "broker/inspect/request.hpp"
#include "broker/inspect/tokens.hpp"
#include "broker/state/hub.hpp"

namespace cofferdam::broker {

class Meter {
 public:
  /// Null for a request that cannot make a model work. A refusal once the limit is spent.
  static Judged<std::unique_ptr<Meter>> admit(Hub& hub, const Request& request, const policy::Route& route);
  Meter(Hub& hub, const Request& request);

  /// Refuses a WebSocket's next request once the limit is spent.
  Judged<void> see_request(std::string_view bytes);
  void see_head(const Head& response);
  void see_response(std::string_view bytes);
  /// Estimates what the provider did not get to report, and records the rest.
  void close(bool delivered, bool complete);

 private:
  Judged<void> take_client_message(std::string_view piece, bool last);
  void take_server_message(std::string_view piece, bool last);
  void charge(const events::Tokens& tokens);
  void record(const events::Tokens& tokens);

  Hub& hub_;
  const Request& request_;
  UsageReader reader_;
  std::optional<AmazonEventReader> amazon_;
  std::unique_ptr<Filter> from_client_;  ///< For a WebSocket, like the next.
  std::unique_ptr<Filter> from_server_;
  std::uint64_t sent_ = 0;     ///< Bytes, since the last response that was recorded.
  std::uint64_t charged_ = 0;  ///< For the response under way.
  bool failed_ = false;
};

}  // namespace cofferdam::broker
