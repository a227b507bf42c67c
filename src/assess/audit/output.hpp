// Writes a long text piece by piece, and knows its digest.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include "base/error.hpp"
#include "base/text/encoding.hpp"

namespace cofferdam::assess {

/// The first failure is kept for `finish`. Not thread-safe.
class Output {
 public:
  /// `fd` is borrowed. With -1 the text is only counted and digested.
  explicit Output(int fd = -1) : fd_(fd) {}

  Output& operator<<(std::string_view text);

  /// Returns the SHA-256 of all that was written, in hex. Call once.
  Result<std::string> finish();
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  void flush();

  int fd_;
  std::string buffer_;
  Sha256 digest_;
  std::uint64_t size_ = 0;
  Status written_;
};

}  // namespace cofferdam::assess
