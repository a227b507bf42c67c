// The step of a scan that reads one file.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "secrets/detect.hpp"

namespace cofferdam::secrets {

/// Keeps its buffer from one file to the next, so use one for each thread.
class FileSearch {
 public:
  /// `known` is borrowed; see `ScanOptions::known`.
  explicit FileSearch(const std::vector<std::string_view>& known) : known_(known) {}

  /// Searches the first `size` bytes of a regular file. Nothing if it is a program, an archive or media, in
  /// which text is absent or compressed. Other binary files, such as databases, are searched.
  Result<std::optional<std::vector<Detection>>> search(int fd, std::size_t size, std::string_view path);

 private:
  Result<std::string_view> read_to(int fd, std::size_t have, std::size_t size);

  const std::vector<std::string_view>& known_;
  std::string buffer_;
};

}  // namespace cofferdam::secrets
