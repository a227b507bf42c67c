#include "engine/streams/log.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <cstdio>
#include "base/os/files.hpp"

namespace cofferdam::engine {
namespace {

/// That many bytes follow.
struct PieceHead {
  std::int64_t time;
  std::uint32_t size;
  std::uint32_t outlet;
};

constexpr std::uint32_t largest_piece = 1 << 20;

std::optional<PieceHead> read_piece_head(int file, off_t offset) {
  PieceHead head{};
  if (pread(file, &head, sizeof head, offset) != sizeof head || head.size == 0 || head.size > largest_piece)
    return std::nullopt;
  return head;
}

}  // namespace

Status Log::open() {
  if (size_ == 0) return {};
  const std::lock_guard lock(mutex_);
  file_ = TRY(open_file(path_, O_RDWR | O_CREAT));
  const off_t end = lseek(file_.get(), 0, SEEK_END);
  while (const auto head = read_piece_head(file_.get(), written_)) {
    const off_t next = written_ + static_cast<off_t>(sizeof *head + head->size);
    if (next > end) break;
    written_ = next;
  }
  if (written_ < end && ftruncate(file_.get(), written_) != 0)
    return fail_errno("cannot mend the container's log");
  return {};
}

void Log::close() {
  const std::lock_guard lock(mutex_);
  file_.reset();
}

void Log::add(Outlet outlet, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (!file_ || bytes.empty()) return;
  if (static_cast<std::uint64_t>(written_) >= size_ / 2 &&
      std::rename(path_.c_str(), (path_ + ".old").c_str()) == 0) {
    file_ = open_file(path_, O_RDWR | O_CREAT).value_or(Fd());
    written_ = 0;
    ++turn_;
  }
  const PieceHead head{to_millis(now()), static_cast<std::uint32_t>(bytes.size()),
                       static_cast<std::uint32_t>(outlet)};
  const std::string piece = std::string(reinterpret_cast<const char*>(&head), sizeof head).append(bytes);
  if (pwrite(file_.get(), piece.data(), piece.size(), written_) == std::ssize(piece)) {
    written_ += std::ssize(piece);
  } else if (ftruncate(file_.get(), written_) != 0) {
    file_.reset();
  }
}

std::optional<Printed> Log::Reader::next_in_file() {
  const auto head = read_piece_head(file_.get(), offset_);
  if (!head) return std::nullopt;
  Printed printed{static_cast<Outlet>(head->outlet), from_millis(head->time), std::string(head->size, '\0')};
  const off_t start = offset_ + static_cast<off_t>(sizeof *head);
  if (pread(file_.get(), printed.bytes.data(), head->size, start) != std::ssize(printed.bytes))
    return std::nullopt;
  offset_ = start + head->size;
  return printed;
}

std::optional<Printed> Log::Reader::next() {
  const std::lock_guard lock(log_.mutex_);
  for (;;) {
    if (auto printed = next_in_file()) return printed;
    if (turn_ == log_.turn_ && file_) return std::nullopt;
    turn_ = turn_ >= log_.turn_ - 1 ? log_.turn_ : log_.turn_ - 1;
    file_ = open_file(turn_ == log_.turn_ ? log_.path_ : log_.path_ + ".old", O_RDONLY).value_or(Fd());
    offset_ = 0;
    if (turn_ == log_.turn_ && !file_) return std::nullopt;
  }
}

}  // namespace cofferdam::engine
