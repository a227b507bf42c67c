// The control socket of a live run. It lies in the state folder, which is never mounted inside, and answers
// only the user who started the run.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "run/control/verbs.hpp"

namespace cofferdam::run {

/// The ids of the runs that are live, oldest first.
std::vector<std::string> live_runs(const Environment& host);
bool is_live(const Environment& host, const std::string& run);

inline constexpr Millis control_patience{10'000};

/// Sends a verb that opens a conversation, and returns its connection once the run has agreed.
Result<Channel> converse_with_run(const Environment& host, const std::string& run, const Json& request);

/// For `send_control`.
Result<Json> exchange_with_run(const Environment& host, const std::string& run, const Json& request,
                               Millis timeout);

/// Sends one of verbs.hpp to a live run, and returns the answer of the part that takes it.
template <class Verb>
Result<typename Verb::Reply> send_control(const Environment& host, const std::string& run, const Verb& verb,
                                          Millis timeout = control_patience) {
  // The run may be of a later release, which says more.
  auto reply = decode<typename Verb::Reply>(TRY(exchange_with_run(host, run, encode(verb), timeout)),
                                            {.ignore_unknown = true});
  if (!reply) return fail("run {} gave a malformed answer: {}", run, reply.error().message);
  return reply;
}

}  // namespace cofferdam::run
