#include "service/sandboxes/processes.hpp"

#include <algorithm>
#include <csignal>

#include "base/text/encoding.hpp"
#include "service/sandboxes/user_store.hpp"

namespace cofferdam::service {
namespace {

/// Small writes are joined up to this size. A command that changes streams with each byte meets the second.
constexpr std::size_t joined_piece = std::size_t{64} << 10;
constexpr std::size_t max_kept_pieces = 16384;

std::uint64_t end_of_piece(const OutputPiece& piece) {
  return piece.offset + piece.bytes.size();
}

}  // namespace

Result<std::shared_ptr<BackgroundProcess>> BackgroundProcess::start(fleet::Holder& holder,
                                                                    const fleet::Execution& execution) {
  auto [hang_up, hung_up] = TRY(make_socket_pair());
  return std::make_shared<BackgroundProcess>(TRY(holder.spawn(execution)), execution, std::move(hang_up),
                                             std::move(hung_up));
}

BackgroundProcess::BackgroundProcess(std::shared_ptr<fleet::Command> command,
                                     const fleet::Execution& execution, Fd hang_up, Fd hung_up)
    : id_(random_hex(8)),
      words_(execution.words),
      terminal_(execution.terminal.has_value()),
      command_(std::move(command)),
      hang_up_(std::move(hang_up)) {
  thread_ = std::thread([this, watched = std::move(hung_up)] {
    const auto end = command_->follow(
        [this](std::string_view stream, std::string_view bytes) { return keep(stream, bytes); },
        watched.get());
    const std::lock_guard lock(mutex_);
    completion_ = end ? *end : fleet::Completion{.exit_code = 128 + SIGKILL, .stopped = end.error().message};
    changed_.notify_all();
  });
}

BackgroundProcess::~BackgroundProcess() {
  hang_up_.reset();
  thread_.join();
}

Status BackgroundProcess::keep(std::string_view stream, std::string_view bytes) {
  std::unique_lock lock(mutex_);
  if (pieces_.empty() || pieces_.back().stream != stream || pieces_.back().bytes.size() >= joined_piece)
    pieces_.push_back({std::string(stream), "", produced_});
  pieces_.back().bytes += bytes;
  produced_ += bytes.size();
  changed_.notify_all();
  while (pieces_.size() > max_kept_pieces || produced_ - end_of_piece(pieces_.front()) >= max_kept_output) {
    const std::uint64_t end = end_of_piece(pieces_.front());
    changed_.wait(lock,
                  [&] { return std::ranges::all_of(readers_, [&](auto next) { return next >= end; }); });
    pieces_.pop_front();
  }
  return {};
}

Json BackgroundProcess::describe() {
  const std::lock_guard lock(mutex_);
  const Json described = Json::object({{"id", id_},
                                       {"command", words_},
                                       {"terminal", terminal_},
                                       {"started", format_time(started_)},
                                       {"state", completion_ ? "ended" : "running"},
                                       {"output", static_cast<std::int64_t>(produced_)}});
  return completion_ ? with_completion(described, *completion_) : described;
}

std::optional<fleet::Completion> BackgroundProcess::completion(Millis patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return completion_.has_value(); });
  return completion_;
}

Result<std::optional<fleet::Completion>> BackgroundProcess::read(
    std::uint64_t offset, const std::function<Status(const OutputPiece&)>& sink,
    const std::function<bool()>& keep_waiting) {
  std::unique_lock lock(mutex_);
  if (offset > produced_) return bad_input("the command has written only {} bytes", produced_);
  const auto next = readers_.insert(readers_.end(), offset);
  // Otherwise one who does not wait would never get to the end of a command that writes without pause.
  const std::uint64_t there_at_first = produced_;
  Status passed;
  while (passed && (*next < produced_ || !completion_)) {
    if (*next >= there_at_first) {
      lock.unlock();
      const bool goes_on = keep_waiting();
      lock.lock();
      if (!goes_on) break;
      changed_.wait_for(lock, Millis(250), [&] { return *next < produced_ || completion_; });
      if (*next == produced_) continue;
    }
    const OutputPiece& kept = *std::ranges::upper_bound(pieces_, *next, {}, end_of_piece);
    const std::uint64_t from = std::max(*next, kept.offset);
    const OutputPiece piece{kept.stream, kept.bytes.substr(from - kept.offset), from};
    *next = end_of_piece(piece);
    changed_.notify_all();
    lock.unlock();
    passed = sink(piece);
    lock.lock();
  }
  const bool whole = *next == produced_;
  readers_.erase(next);
  changed_.notify_all();
  TRY(passed);
  return whole ? completion_ : std::nullopt;
}

Result<std::shared_ptr<BackgroundProcess>> Processes::start(fleet::Holder& holder,
                                                            const fleet::Execution& execution) {
  const std::lock_guard lock(mutex_);
  if (processes_.size() >= max_process_handles) {
    const auto ended = std::ranges::find_if(
        processes_, [](const auto& process) { return process->completion().has_value(); });
    if (ended == processes_.end()) {
      return Failure(Error{fmt::format("{} processes run in this sandbox; end one first", processes_.size()),
                           Fault::refused, EDQUOT});
    }
    processes_.erase(ended);
  }
  return processes_.emplace_back(TRY(BackgroundProcess::start(holder, execution)));
}

Result<std::shared_ptr<BackgroundProcess>> Processes::find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(processes_, id, [](const auto& process) { return process->id(); });
  if (found == processes_.end()) return no_such("process");
  return *found;
}

std::vector<std::shared_ptr<BackgroundProcess>> Processes::list() {
  const std::lock_guard lock(mutex_);
  return processes_;
}

Status Processes::remove(std::string_view id) {
  const std::shared_ptr<BackgroundProcess> process = TRY(find(id));
  process->command().signal(SIGKILL, sandbox::protocol::Reach::descendants);
  if (!process->completion(std::chrono::seconds(10))) {
    return Failure(Error{"the process has not ended yet, since a reader of its output is slow; try again",
                         Fault::refused, EAGAIN});
  }
  const std::lock_guard lock(mutex_);
  std::erase(processes_, process);
  return {};
}

Json with_completion(Json object, const fleet::Completion& completion) {
  object.set("exit_code", completion.exit_code);
  if (!completion.stopped.empty()) object.set("stopped", completion.stopped);
  if (!completion.limit.empty()) object.set("limit", completion.limit);
  return object;
}

}  // namespace cofferdam::service
