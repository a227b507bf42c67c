// Makes trees of files with the shell, and lists them for comparing.
#pragma once

#include <map>
#include <string>

#include "base/os/process.hpp"
#include "storage/tree.hpp"
#include "support/testing.hpp"

namespace cofferdam::storage {

using TreeListing = std::map<std::string, std::string>;

/// Every path below `folder`, with its type, mode and content.
inline TreeListing listing_of(const std::string& folder) {
  TreeListing listing;
  Tree tree = must(Tree::open(folder));
  must(tree.walk("", [&](const std::string& path, unsigned char /*type*/) -> Result<bool> {
    const Node node = TRY(tree.node(path));
    listing[path] = fmt::format("{} {:o} {}", name_of(node.type), node.mode, TRY(tree.read(path, 64 << 20)));
    return true;
  }));
  return listing;
}

/// Runs `script` with sh in `folder`, and returns what it printed. A failure fails the test.
inline std::string shell_in(const std::string& folder, const std::string& script) {
  const Variables variables = {{"PATH", "/usr/bin:/bin"},     {"HOME", "/nonexistent"},
                               {"GIT_AUTHOR_NAME", "A"},      {"GIT_AUTHOR_EMAIL", "a@example.test"},
                               {"GIT_COMMITTER_NAME", "A"},   {"GIT_COMMITTER_EMAIL", "a@example.test"},
                               {"GIT_ALLOW_PROTOCOL", "file"}};
  const Captured done =
      must(capture({{"sh", "-ec", "umask 022; " + script}, variables, folder}, "", Millis(120'000)));
  if (!done.status.ok()) throw std::runtime_error(script + "\n" + done.errors);
  return done.output;
}

}  // namespace cofferdam::storage
