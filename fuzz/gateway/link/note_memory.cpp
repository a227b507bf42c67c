// The input is the memory that a worker shares with its supervisor. No note is larger than the queue, and
// reading ends.

#include <unistd.h>

#include "gateway/link/note_queue.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto queue = must(gateway::NoteQueue::make());
  require(pwrite(queue->fd(), data, std::min(size, gateway::NoteQueue::capacity), 0) >= 0,
          "the memory is written");
  std::size_t taken = 0;
  while (const std::optional<std::string> note = queue->pop().value_or(std::nullopt)) {
    taken += sizeof taken + note->size();
    require(taken <= gateway::NoteQueue::capacity, "no more is read than the queue holds");
  }
  return 0;
}

}  // namespace cofferdam::fuzz
