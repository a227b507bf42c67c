#include "assess/audit/output.hpp"

#include "base/os/fd.hpp"

namespace cofferdam::assess {

Output& Output::operator<<(std::string_view text) {
  constexpr std::size_t buffered = 65536;
  buffer_ += text;
  size_ += text.size();
  if (buffer_.size() >= buffered) flush();
  return *this;
}

void Output::flush() {
  digest_.update(buffer_);
  if (fd_ >= 0 && written_) written_ = write_all(fd_, buffer_);
  buffer_.clear();
}

Result<std::string> Output::finish() {
  flush();
  TRY(Status(written_));
  return to_hex(digest_.finish());
}

}  // namespace cofferdam::assess
