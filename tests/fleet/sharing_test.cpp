#include "fleet/sharing.hpp"

#include <unistd.h>

#include "support/testing.hpp"

namespace cofferdam::fleet {
namespace {

class SharedFolders : public testing::Test {
 protected:
  config::Config config_of(std::string_view document) const {
    return {.folder = scratch.host.directory, .document = json(document)};
  }
  Status check(std::string_view document, const std::vector<std::string>& shared = {},
               const std::string& workspace = "") const {
    return refuse_shared_folders(config_of(document), shared, workspace, scratch.host);
  }

  const Scratch scratch;
};

TEST_F(SharedFolders, OneWritableFolderForAllNeedsTheMark) {
  const char* document = R"({"files": {"write": ["cache/"]}})";
  EXPECT_TRUE(contains(error_of(check(document)), "--shared"));
  EXPECT_FALSE(check(document, {scratch.path("cach")}));
  EXPECT_TRUE(check(document, {scratch.path("cache")}));
  EXPECT_FALSE(check(R"({"files": {"write": ["data/{user}"]}})"));
  EXPECT_FALSE(check(R"({"files": {"write": ["data/{sandbox}/.."]}})"));
  EXPECT_FALSE(check(R"({"mcp": {"notes": {"files": {"write": ["notes"]}}}})"));
}

TEST_F(SharedFolders, AFolderOfEachOnesOwnMustNotBeSeenThroughAnother) {
  EXPECT_TRUE(check(R"({"files": {"write": ["out/{sandbox}"], "read": ["in", "out/{sandbox}/x"]}})"));
  EXPECT_FALSE(check(R"({"files": {"write": ["out/{sandbox}"], "read": ["out"]}})"));
  EXPECT_FALSE(check(R"({"files": {"write": ["{user}/job-{sandbox}"], "read": ["{user}"]}})"));
  EXPECT_FALSE(check(R"({"files": {"write": ["out/{sandbox}"]}})", {}, scratch.host.directory));
  must(make_folders(scratch.path("out")));
  ASSERT_EQ(symlink("out", scratch.path("alias").c_str()), 0);
  EXPECT_FALSE(check(R"({"files": {"write": ["out/{sandbox}"], "read": ["alias"]}})"));
}

TEST_F(SharedFolders, OtherUsersSecretFilesMustBeOutOfReach) {
  EXPECT_TRUE(
      check(R"({"files": {"read": ["keys/{user}"]}, "secrets": {"a": {"from": "file:keys/{user}/a"}}})"));
  EXPECT_FALSE(check(R"({"files": {"read": ["keys"]}, "secrets": {"a": {"from": "file:keys/{user}/a"}}})"));
}

TEST_F(SharedFolders, BlanksAreFilledInPathsAndSourcesButNotInRules) {
  const Launch launch = must(launch_of(
      config_of(
          R"({"files": {"write": ["out/{sandbox}"]}, "secrets": {"a": {"from": "file:{user}"}}, "rules": ["{user}"]})"),
      "ann", "ann+x", scratch.host));
  EXPECT_EQ(
      launch.document,
      json(
          R"({"files": {"write": ["out/ann+x"]}, "secrets": {"a": {"from": "file:ann"}}, "rules": ["{user}"]})"));
  EXPECT_TRUE(is_folder(scratch.path("out/ann+x")));
}

}  // namespace
}  // namespace cofferdam::fleet
