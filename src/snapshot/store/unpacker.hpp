// Builds a tree from entries that may be hostile.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "snapshot/store/manifest.hpp"

namespace cofferdam::snapshot {

/// Takes only files, links and folders, each once and in a folder that came before it, so nothing is written
/// through a link. Anything else is bad input.
class Unpacker final : public EntrySink {
 public:
  /// Makes `folder`, which must not exist. After any error the caller removes it.
  static Result<Unpacker> into(const std::string& folder);

  Status begin(const Entry& entry) override;
  Status write(std::string_view bytes) override;
  Status finish() override;

 private:
  explicit Unpacker(storage::Tree tree) : tree_(std::move(tree)) {}
  Status close_file();

  storage::Tree tree_;
  std::vector<Entry> folders_;
  std::set<std::string> folder_paths_ = {""};
  Fd file_;
  Entry current_;
  std::uint64_t written_ = 0;
};

}  // namespace cofferdam::snapshot
