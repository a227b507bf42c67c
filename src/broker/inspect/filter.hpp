// What the bytes of a body pass through: a search for secrets on the way out, and a scrub on the way in.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "broker/state/hub.hpp"
#include "broker/terms/refusal.hpp"
#include "net/http/headers.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::broker {

class Filter {
 public:
  virtual ~Filter() = default;
  /// Replaces `data` with what may go on now. After `last`, nothing is held back, and another body may
  /// follow.
  virtual Judged<void> pass(std::string& data, bool last) = 0;
};

/// Called once for each value in a body.
using OnMatch = std::function<void(const secrets::Match&)>;

/// Refuses a body at the first watched value, before the end of that value has passed. With `lets_pass`, it
/// only reports. It follows changes to `vault`, which must outlive it.
std::unique_ptr<Filter> make_leak_filter(const Vault& vault, std::optional<secrets::Coding> coding,
                                         bool lets_pass, OnMatch on_match);
Refusal leak_refusal(const secrets::Match& match);

/// Overwrites each brokered value, and keeps the length.
std::unique_ptr<Filter> make_scrub_filter(const Vault& vault, OnMatch on_match);

/// Takes one direction of a WebSocket, and passes each message, unmasked and across its fragments, through a
/// filter from `make`. A frame that is too large to hold goes on as several.
std::unique_ptr<Filter> make_frame_filter(const std::function<std::unique_ptr<Filter>()>& make);

/// If the headers announce gRPC, `inner` holds nothing back when what has come ends with a whole message: the
/// next one may depend on the answer. For HTTP/2 only.
std::unique_ptr<Filter> follow_grpc_messages(const net::HttpHeaders& headers, std::unique_ptr<Filter> inner);

}  // namespace cofferdam::broker
