#include "secrets/scan/scan.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "base/text/text.hpp"
#include "secrets/made_up_tokens.hpp"
#include "secrets/scan/cache.hpp"
#include "support/testing.hpp"

namespace cofferdam::secrets {
namespace {

class TreeScanTest : public testing::Test {
 protected:
  ScanResult run() { return must(scan(scratch.host.directory, options)); }

  /// The places found, relative to the project.
  std::string places() {
    std::vector<std::string> all;
    for (const Finding& finding : run().findings)
      all.push_back(finding.place().substr(scratch.host.directory.size() + 1));
    return join(all, " ");
  }

  /// Enough files to be cached and shared among threads, old enough to be trusted.
  void fill_and_cache() {
    for (int index = 0; index < 100; ++index)
      scratch.write(fmt::format("d{}/{}.txt", index % 20, index), "plain");
    options.cache_folder = scratch.host.state + "/scan";
    std::this_thread::sleep_for(Millis(50));
    EXPECT_EQ(run().cached, 0U);
  }

  Scratch scratch;
  ScanOptions options;
  std::string token = made_up_github_token();
};

TEST_F(TreeScanTest, SearchesHiddenFilesDatabasesAndUtf16) {
  scratch.write(".hidden/a", "\n\n" + token);
  scratch.write("b.db", std::string("SQLite format 3\0\1", 17) + token);
  std::string wide = "\xff\xfe";
  for (const char c : "\r\n" + token) wide += std::string{c, '\0'};
  scratch.write("c.txt", wide);
  scratch.write("d.txt", std::string(65530, ' ') + token);
  EXPECT_EQ(places(), ".hidden/a:3 b.db:1 c.txt:2 d.txt:1");
}

TEST_F(TreeScanTest, CountsWhatItSkips) {
  options.max_file_size = 2000;
  scratch.write("at-the-limit", token + std::string(2000 - token.size(), ' '));
  scratch.write("past-the-limit", token + std::string(2001 - token.size(), ' '));
  scratch.write("program", std::string("\177ELF\0 ", 6) + token);
  scratch.write(".git/objects/ab/cdef", token);
  EXPECT_EQ(places(), "at-the-limit:1");
  EXPECT_EQ(run().skipped.describe(), "3 files skipped (2 compiled or compressed, 1 too large)");
}

TEST_F(TreeScanTest, FollowsNoSymlinkAndOpensNoFifo) {
  const std::string outside = scratch.write("../outside/key", token);
  ASSERT_EQ(symlink(outside.c_str(), scratch.path("file").c_str()), 0);
  ASSERT_EQ(symlink("../outside", scratch.path("folder").c_str()), 0);
  ASSERT_EQ(mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  EXPECT_EQ(places(), "");
  EXPECT_EQ(must(scan(scratch.path("folder"))).findings.size(), 1U);
  EXPECT_EQ(must(scan(scratch.path("pipe"))).skipped.unreadable, 1U);
  EXPECT_EQ(scan(scratch.path("absent")).error().fault, Fault::bad_input);
}

TEST_F(TreeScanTest, ReachesPastTheLongestPath) {
  Fd folder = must(open_file(scratch.host.directory, O_PATH));
  const std::string name(200, 'd');
  for (int depth = 0; depth < 25; ++depth) {
    ASSERT_EQ(mkdirat(folder.get(), name.c_str(), 0700), 0);
    folder = must(open_beneath(folder.get(), name, O_PATH));
  }
  must(write_all(must(open_beneath(folder.get(), "key", O_WRONLY | O_CREAT)).get(), token));
  EXPECT_EQ(run().findings.size(), 1U);
}

TEST_F(TreeScanTest, LeavesOutExactlyWhatIsExcluded) {
  for (const char* name : {"keys/a", "keys2/a", "b"}) scratch.write(name, token);
  options.exclude = {"keys", "b"};
  EXPECT_EQ(places(), "keys2/a:1");
}

TEST_F(TreeScanTest, ReportsItsProgress) {
  for (const char* name : {"a", "b"}) scratch.write(name, "plain");
  std::string steps;
  options.progress = [&](std::size_t done, std::size_t total) {
    steps += fmt::format("{}/{} ", done, total);
  };
  run();
  EXPECT_EQ(steps, "2/0 0/2 1/2 ");
}

TEST_F(TreeScanTest, TheCacheRepeatsFindingsAndHoldsNoValue) {
  scratch.write("key", token);
  fill_and_cache();
  EXPECT_EQ(run().cached, 101U);
  EXPECT_EQ(places(), "key:1");
  const std::string cache = options.cache_folder + "/" + must(list_folder(options.cache_folder)).at(0).name;
  EXPECT_FALSE(must(read_file(cache)).contains(token));

  must(write_file(cache, must(read_file(cache)).substr(0, 900)));
  EXPECT_EQ(places(), "key:1");
  options.refresh_cache = true;
  EXPECT_EQ(run().cached, 0U);
}

TEST_F(TreeScanTest, AnEditThatKeepsSizeAndMtimeIsNoticed) {
  const std::string path = scratch.write("key", std::string(token.size(), ' '));
  fill_and_cache();
  const struct stat before = *status_of(path);
  must(write_all(must(open_file(path, O_WRONLY)).get(), token));
  const std::array<timespec, 2> times = {before.st_atim, before.st_mtim};
  ASSERT_EQ(utimensat(AT_FDCWD, path.c_str(), times.data(), 0), 0);
  EXPECT_EQ(places(), "key:1");
}

TEST_F(TreeScanTest, MovingAFolderChangesTheRulesForItsFiles) {
  scratch.write("plain/config.json", R"({"auth": "bWU6c2VzYW1l"})");
  fill_and_cache();
  ASSERT_EQ(rename(scratch.path("plain").c_str(), scratch.path(".docker").c_str()), 0);
  EXPECT_EQ(places(), ".docker/config.json:1");
}

TEST_F(TreeScanTest, ANewKnownValueIsNotAnsweredFromTheCache) {
  scratch.write("notes", "\nopen sesame\n");
  options.known = {"another value"};
  fill_and_cache();
  options.known = {"open sesame"};
  EXPECT_EQ(places(), "notes:2");
}

TEST(ScanCacheFormat, AFileWrittenThisInstantIsNotTrusted) {
  const FileKey key{.ctime_ns = 5'000'000'123};
  EXPECT_FALSE(key.is_settled(from_millis(5010)));
  EXPECT_TRUE(key.is_settled(from_millis(5100)));
  EXPECT_FALSE(FileKey{.ctime_ns = 5'000'000'000}.is_settled(from_millis(5100)));
}

TEST(ScanCacheFormat, OpensVersionOneAndIgnoresANewerOne) {
  const std::string bytes = must(read_file("tests/fixtures/scan-cache-v1"));
  const ScanCache cache = ScanCache::parse(bytes, "terms");
  ASSERT_NE(cache.find({1, 2, 3, 4, 0}), nullptr);
  EXPECT_EQ(cache.find({1, 2, 3, 4, 0})->findings.at(0).line, 7U);
  EXPECT_EQ(ScanCache::parse(replace_all(bytes, "\"version\":1", "\"version\":2"), "terms").size(), 0U);
}

}  // namespace
}  // namespace cofferdam::secrets
