#include <gtest/gtest.h>

#include "image/store/image.hpp"
#include "sandbox/plan/id_map.hpp"
#include "sandbox/protocol/users.hpp"

namespace cofferdam::image {
namespace {

TEST(ImageNames, AreCompletedAsDockerDoes) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const std::pair<std::string, std::string> cases[] = {
      {"debian", "docker.io/library/debian:latest"},
      {"index.docker.io/debian:12", "docker.io/library/debian:12"},
      {"docker://team/tool:V1.0_x", "docker.io/team/tool:V1.0_x"},
      {"localhost/tool", "localhost/tool:latest"},
      {"[::1]/a", "[::1]/a:latest"},
      {"docker.io/registry.test/tool", "docker.io/registry.test/tool:latest"},
      {"docker.io/localhost/tool", "docker.io/localhost/tool:latest"},
      {"library/oci:1", "docker.io/library/oci:1"},
      {"localhost:5000", "docker.io/library/localhost:5000"},
      {"[::1]:5000/a/b/c", "[::1]:5000/a/b/c:latest"},
      {"registry.test/tool:1@" + digest, "registry.test/tool@" + digest}};
  for (const auto& [given, full] : cases) {
    EXPECT_EQ(full_name(given).value_or("refused"), full);
    EXPECT_EQ(full_name(short_name(full)).value_or("refused"), full);
    EXPECT_FALSE(names_a_path(short_name(full))) << full;
  }
}

TEST(ImageNames, NothingIsANameThatAToolCouldTakeForAFlagOrAPath) {
  for (const char* name : {"", "-x", "--tls-verify=false", "/tmp/image", "../a", "a//b", "a b", "a:-1", "a\n",
                           "-a.test/b", "a@md5:0", "docker://oci:../layout", "docker://oci-archive:5000/a",
                           "dir:../a", "a.test:x/b", "a.test:/b", "[/a", "[]:1/a"})
    EXPECT_FALSE(full_name(name)) << name;
}

TEST(ImageNames, APatternStaysWithinItsPartOfTheName) {
  EXPECT_TRUE(matches_pattern("postgres", "docker.io/library/postgres:16"));
  EXPECT_TRUE(matches_pattern("registry.test/team/*", "registry.test/team/tool:1"));
  EXPECT_FALSE(matches_pattern("postgres", "docker.io/library/postgres-evil:16"));
  EXPECT_FALSE(matches_pattern("postgres:16", "docker.io/library/postgres:17"));
  EXPECT_FALSE(matches_pattern("*", "elsewhere.test/team/tool:1"));
}

TEST(ImageUsers, AreFoundAsDockerFindsThem) {
  const auto find = [](std::string_view text) {
    return sandbox::protocol::find_user(text, "broken\napp:x:1000:100::/home/app:/bin/sh\r\n",
                                        "audio:x:29:other,app\n");
  };
  EXPECT_EQ(find("app")->groups, (std::vector<std::uint32_t>{29, 100}));
  EXPECT_EQ(find("1000:audio")->groups, std::vector<std::uint32_t>{29});
  EXPECT_EQ(find("1000")->home, "/home/app");
  EXPECT_EQ(find("77")->home, "/");
  EXPECT_EQ(find("root")->id, 0U);
  EXPECT_FALSE(find("ann"));
  EXPECT_FALSE(find("app:video"));
}

TEST(ImageUsers, SubordinateIdsGoRoundTheCallersOwn) {
  const auto range =
      sandbox::find_subordinate_range("other:1000:99999\nann:100000:10\n7:200000:70000\n", "ann", 7);
  ASSERT_EQ(range, (sandbox::IdRange{0, 200000, 65535}));
  const sandbox::IdMap map = sandbox::SubordinateIds{*range, *range}.map(1000, 0);
  EXPECT_EQ(map.users.at(1), (sandbox::IdRange{0, 200000, 1000}));
  EXPECT_EQ(map.users.at(2), (sandbox::IdRange{1001, 201000, 64535}));
  EXPECT_EQ(map.groups.at(1), (sandbox::IdRange{1, 200000, 65535}));
}

}  // namespace
}  // namespace cofferdam::image
