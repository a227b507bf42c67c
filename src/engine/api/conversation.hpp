// A connection that Docker's API has taken over from HTTP: input one way, and output the other.
#pragma once

#include <functional>
#include "engine/api/call.hpp"

namespace cofferdam::engine {

/// A terminal's output is sent as it is. Otherwise each piece has a head with its outlet and its length.
std::string framed(Outlet outlet, std::string_view bytes, bool is_terminal);
const char* stream_type(bool is_terminal);

class Conversation {
 public:
  /// Sends the head of the answer.
  static Result<Conversation> begin(const Call& call, bool is_terminal);

  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] Status say(Outlet outlet, std::string_view bytes) const;

  /// Calls `speak`, and meanwhile on another thread `hear`, if there is one, with each piece of input and at
  /// last with none. An error of `hear` drops the rest. The output ends when `speak` returns.
  void hold(const std::function<void()>& speak, const std::function<Status(std::string_view)>& hear);

 private:
  Conversation(int fd, std::string early, bool is_terminal)
      : fd_(fd), early_(std::move(early)), is_terminal_(is_terminal) {}

  int fd_;
  std::string early_;
  bool is_terminal_;
};

}  // namespace cofferdam::engine
