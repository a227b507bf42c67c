#include "workspace/review/count.hpp"

namespace cofferdam::workspace {

FileCount count_files(const Stage& stage) {
  FileCount count;
  for (const Change& change : stage.changes()) {
    const bool is_gits =
        !change.repository.empty() || change.root > 0 || ("/" + change.path).contains("/.git/");
    if (change.is_folder() || (is_gits && change.guard.empty())) continue;
    ++count.all;
    if (change.is_unapplied()) ++count.held;
  }
  return count;
}

}  // namespace cofferdam::workspace
