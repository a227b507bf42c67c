#include "workspace/review/line_diff.hpp"

#include <random>

#include "base/text/text.hpp"
#include "support/testing.hpp"

namespace cofferdam::workspace {
namespace {

std::string apply_hunks(const std::string& before, const std::string& hunks) {
  const std::vector<std::string_view> lines = split(before, '\n');
  std::string after;
  std::size_t next = 0;
  const auto copy_up_to = [&](std::size_t end) {
    while (next < end) after.append(lines[next++]).append("\n");
  };
  for (const std::string_view line : split(hunks, '\n')) {
    if (line.starts_with("@@")) {
      copy_up_to(std::max<std::int64_t>(*parse_int(line.substr(4, line.find(',') - 4)), 1) - 1);
    } else if (!line.empty()) {
      if (line[0] != '+' && lines.at(next++) != line.substr(1)) return "(the patch does not fit)";
      if (line[0] != '-') after.append(line.substr(1)).append("\n");
    }
  }
  copy_up_to(lines.size() - 1);
  return after;
}

TEST(LineDiff, ShowsHunksWithContext) {
  EXPECT_EQ(line_diff("1\n2\n3\n4\n5\n6\n", "1\n2\n3\n4\nx\n6\n"),
            "@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+x\n 6\n");
  EXPECT_EQ(line_diff("", "a"), "@@ -0,0 +1,1 @@\n+a\n\\ No newline at end of file\n");
  EXPECT_EQ(line_diff("same\n", "same\n"), "");
}

TEST(LineDiff, AlwaysLeadsFromOneTextToTheOther) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the cases must be the same every time.
  for (int round = 0; round < 300; ++round) {
    std::string before;
    std::string after;
    // The last round has more edits than the search goes through.
    for (std::size_t count = round == 299 ? 12000 : random() % 60; count > 0; --count) {
      const std::string line = std::to_string(random() % (round == 299 ? 9999 : 4)) + "\n";
      if (random() % 8 != 0) before += line;
      if (random() % 8 != 0) after += line;
    }
    ASSERT_EQ(apply_hunks(before, line_diff(before, after)), after);
  }
}

}  // namespace
}  // namespace cofferdam::workspace
