#include "alerts/read_watch.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace cofferdam::alerts {

Result<std::unique_ptr<ReadWatch>> ReadWatch::start(const std::vector<Fd>& files, Listener listener) {
  Fd inotify(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!inotify) return fail_errno("cannot watch files (is fs.inotify.max_user_instances used up?)");
  std::multimap<int, std::size_t> watches;
  for (std::size_t index = 0; index < files.size(); ++index) {
    // IN_OPEN, because a file that is mapped is never read.
    const int watch =
        inotify_add_watch(inotify.get(), descriptor_path(files[index].get()).c_str(), IN_OPEN | IN_ACCESS);
    if (watch < 0) return fail_errno("cannot watch a file (is fs.inotify.max_user_watches used up?)");
    watches.emplace(watch, index);
  }
  Pipe stop = TRY(make_pipe());
  return std::unique_ptr<ReadWatch>(
      new ReadWatch(std::move(inotify), std::move(stop), std::move(watches), std::move(listener)));
}

ReadWatch::ReadWatch(Fd inotify, Pipe stop, std::multimap<int, std::size_t> watches, Listener listener)
    : inotify_(std::move(inotify)),
      stop_(std::move(stop)),
      watches_(std::move(watches)),
      listener_(std::move(listener)),
      thread_([this] { run(); }) {}

ReadWatch::~ReadWatch() {
  // A byte, since a forked child may still hold the pipe open.
  std::ignore = write_all(stop_.write.get(), "x");
  thread_.join();
}

void ReadWatch::run() {
  std::array<pollfd, 2> waits = {{{inotify_.get(), POLLIN, 0}, {stop_.read.get(), POLLIN, 0}}};
  while (waits[1].revents == 0) {
    if (poll(waits.data(), waits.size(), -1) > 0) settle();
  }
}

void ReadWatch::settle() {
  const std::scoped_lock lock(reading_);
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    inotify_event event{};
    for (std::size_t at = 0; at < static_cast<std::size_t>(size); at += sizeof event + event.len) {
      std::memcpy(&event, buffer.data() + at, sizeof event);
      for (const auto& [watch, index] : watches_) {
        // After an overflow any of the files may have been read.
        const bool touched = watch == event.wd && (event.mask & (IN_OPEN | IN_ACCESS)) != 0;
        if (touched || (event.mask & IN_Q_OVERFLOW) != 0) listener_(index);
      }
    }
  }
}

}  // namespace cofferdam::alerts
