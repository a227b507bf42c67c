// The notes that come with every call, in memory that the worker shares with its supervisor. Adding one takes
// no system call, and a crash of the worker loses none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::gateway {

/// For one thread at a time on each side. The supervisor's side believes nothing that the memory says.
class NoteQueue {
 public:
  /// Room for the largest note, with every byte of its arguments escaped.
  static constexpr std::size_t capacity = std::size_t{256} << 10;

  static Result<std::unique_ptr<NoteQueue>> make();
  /// In the worker, from the other's `fd`.
  static Result<std::unique_ptr<NoteQueue>> join(Fd memory);

  struct Shared;
  NoteQueue(Fd memory, Shared* shared) : memory_(std::move(memory)), shared_(shared) {}
  NoteQueue(const NoteQueue&) = delete;
  ~NoteQueue();

  /// False if there is no room for it now.
  bool push(std::string_view note);
  /// After a `push`: true once if the supervisor has gone to sleep, and must be woken.
  bool finds_reader_asleep();

  /// Nothing if the queue is empty.
  Result<std::optional<std::string>> pop();
  /// False if there is a note after all.
  bool fall_asleep();

  [[nodiscard]] int fd() const { return memory_.get(); }

 private:
  void copy_in(std::string_view bytes);
  void copy_out(char* into, std::size_t size);

  Fd memory_;
  Shared* shared_;
  std::uint64_t position_ = 0;  ///< The bytes that this side has written, or read.
};

}  // namespace cofferdam::gateway
