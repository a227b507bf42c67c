#include "gateway/link/note_queue.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace cofferdam::gateway {

struct NoteQueue::Shared {
  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> read;
  std::atomic<std::uint64_t> is_asleep;
  alignas(64) std::array<char, capacity> ring;  ///< Each note after its length.
};

Result<std::unique_ptr<NoteQueue>> NoteQueue::make() {
  Fd memory(memfd_create("notes", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), sizeof(Shared)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return fail_errno("cannot share memory with the gateway");
  return join(std::move(memory));
}

Result<std::unique_ptr<NoteQueue>> NoteQueue::join(Fd memory) {
  void* mapped = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (mapped == MAP_FAILED) return fail_errno("cannot share memory with the gateway");
  return std::make_unique<NoteQueue>(std::move(memory), static_cast<Shared*>(mapped));
}

NoteQueue::~NoteQueue() {
  munmap(shared_, sizeof(Shared));
}

void NoteQueue::copy_in(std::string_view bytes) {
  const std::size_t start = position_ % capacity;
  const std::size_t first = std::min(bytes.size(), capacity - start);
  std::memcpy(shared_->ring.data() + start, bytes.data(), first);
  std::memcpy(shared_->ring.data(), bytes.data() + first, bytes.size() - first);
  position_ += bytes.size();
}

void NoteQueue::copy_out(char* into, std::size_t size) {
  const std::size_t start = position_ % capacity;
  const std::size_t first = std::min(size, capacity - start);
  std::memcpy(into, shared_->ring.data() + start, first);
  std::memcpy(into + first, shared_->ring.data(), size - first);
  position_ += size;
}

bool NoteQueue::push(std::string_view note) {
  const std::size_t size = note.size();
  if (position_ - shared_->read + sizeof size + size > capacity) return false;
  copy_in({reinterpret_cast<const char*>(&size), sizeof size});
  copy_in(note);
  shared_->written = position_;
  return true;
}

bool NoteQueue::finds_reader_asleep() {
  return shared_->is_asleep != 0 && shared_->is_asleep.exchange(0) != 0;
}

Result<std::optional<std::string>> NoteQueue::pop() {
  const std::uint64_t waiting = shared_->written - position_;
  if (waiting == 0) return std::nullopt;
  std::size_t size = 0;
  copy_out(reinterpret_cast<char*>(&size), sizeof size);
  if (waiting > capacity || waiting < sizeof size || size > waiting - sizeof size)
    return fail("its queue of notes is damaged");
  std::string note(size, '\0');
  copy_out(note.data(), size);
  shared_->read = position_;
  return note;
}

bool NoteQueue::fall_asleep() {
  shared_->is_asleep = 1;
  return shared_->written == position_;
}

}  // namespace cofferdam::gateway
