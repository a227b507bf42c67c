#include "gateway/link/change_count.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace cofferdam::gateway {
namespace {

using SharedCount = std::atomic<std::uint64_t>;
static_assert(SharedCount::is_always_lock_free);

Result<std::shared_ptr<ChangeCount>> map_count(Fd memory, int protection) {
  void* mapped = mmap(nullptr, sizeof(SharedCount), protection, MAP_SHARED, memory.get(), 0);
  if (mapped == MAP_FAILED) return fail_errno("cannot share memory with the gateway");
  return std::make_shared<ChangeCount>(std::move(memory), static_cast<SharedCount*>(mapped));
}

}  // namespace

Result<std::shared_ptr<ChangeCount>> ChangeCount::make() {
  Fd memory(memfd_create("changes", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), sizeof(SharedCount)) != 0)
    return fail_errno("cannot share memory with the gateway");
  auto count = TRY(map_count(std::move(memory), PROT_READ | PROT_WRITE));
  if (fcntl(count->fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE) != 0)
    return fail_errno("cannot seal the memory that is shared with the gateway");
  return count;
}

Result<std::shared_ptr<const ChangeCount>> ChangeCount::watch(Fd memory) {
  return TRY(map_count(std::move(memory), PROT_READ));
}

ChangeCount::~ChangeCount() {
  munmap(count_, sizeof(SharedCount));
}

}  // namespace cofferdam::gateway
