// Notices when files are opened, through inotify. The kernel tells that it happened, but not who did it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::alerts {

/// Has one thread, which sleeps until a file is touched.
class ReadWatch {
 public:
  /// Takes the index of a file that was opened or read. Calls never overlap.
  using Listener = std::function<void(std::size_t)>;

  /// `files` may be O_PATH. A watch follows its file through renames and hard links.
  static Result<std::unique_ptr<ReadWatch>> start(const std::vector<Fd>& files, Listener listener);
  ReadWatch(const ReadWatch&) = delete;
  ~ReadWatch();

  /// Returns once the listener has heard of everything that has happened so far.
  void settle();

 private:
  ReadWatch(Fd inotify, Pipe stop, std::multimap<int, std::size_t> watches, Listener listener);
  void run();

  Fd inotify_;
  Pipe stop_;
  std::multimap<int, std::size_t> watches_;
  Listener listener_;
  std::mutex reading_;
  std::thread thread_;
};

}  // namespace cofferdam::alerts
