// What the targets share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::fuzz {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Ends the process with a finding, unless the promise holds.
void require(bool holds, std::string_view promise);

/// For what no input may make fail.
template <class T>
T must(Result<T> result) {
  if (!result) require(false, result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

/// In memory, since stored files are synced.
TempFolder scratch_folder();

/// The first line, which is taken off `text`.
std::string_view take_line(std::string_view& text);

/// A channel on which a peer has sent each line as a message and then stopped sending. A line that starts
/// with "!" is sent as bare bytes, and one with "+" or "=" brings a pipe or a TCP socket.
struct Script {
  explicit Script(std::string_view lines);

  Fd ours;
  Fd peers;  ///< Takes what we send.
};

/// Whatever is taken for a `T` is written in a form that reads back as the same.
template <class T>
void require_round_trip(const Json& json) {
  const Result<T> read = decode<T>(json, message_coding);
  if (!read) return;
  const std::string written = encode(*read, message_coding).dump();
  const T again = must(decode<T>(must(parse_json(written, {.max_depth = 256})), message_coding));
  require(encode(again, message_coding).dump() == written, "a message survives being passed on");
}

}  // namespace cofferdam::fuzz
