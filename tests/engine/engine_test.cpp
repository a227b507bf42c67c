#include <csignal>
#include "base/text/text.hpp"
#include "engine/links/station.hpp"
#include "engine/objects/health.hpp"
#include "engine/objects/images.hpp"
#include "engine/streams/log.hpp"
#include "engine/terms/requests.hpp"
#include "support/testing.hpp"

namespace cofferdam::engine {
namespace {

Result<Recipe> recipe_of(std::string_view body, std::string_view defaults = "{}") {
  return read_container_request(json(body), json(defaults), {});
}

TEST(Recipe, TakesTheImagesCommandByDockersRules) {
  const auto words = [](std::string_view body) {
    return join(must(recipe_of(body, R"({"Entrypoint": ["e"], "Cmd": ["c"]})")).words(), " ");
  };
  EXPECT_EQ(words("{}"), "e c");
  EXPECT_EQ(words(R"({"Cmd": ["x"]})"), "e x");
  EXPECT_EQ(words(R"({"Entrypoint": ["y"]})"), "y");
  EXPECT_EQ(words(R"({"Entrypoint": [""], "Cmd": ["x"]})"), "x");
}

TEST(Recipe, NoSpellingOfAFieldIsPassedOver) {
  for (const char* host : {R"({"privileged": true})", R"({"Privileged": false, "PRIVILEGED": true})",
                           R"({"Unheard": "of"})", R"({"CgroupParent": "/"})"}) {
    const auto recipe = recipe_of(fmt::format(R"({{"Cmd": ["x"], "HostConfig": {}}})", host));
    EXPECT_TRUE(contains(error_of(recipe), "Cofferdam refuses")) << host;
  }
}

TEST(Recipe, VolumesAreHeldToTheRulesOfOtherMounts) {
  Json many = Json::object();
  for (int count = 0; count < 61; ++count) many.set(fmt::format("/v{}", count), Json::object());
  for (const std::string& volumes : std::vector<std::string>{R"({"/a/..": {}})", R"({"/..\u0000": {}})",
                                                             R"({"/etc/hosts": {}})", many.dump()}) {
    const std::string body = fmt::format(R"({{"Cmd": ["x"], "Volumes": {}}})", volumes);
    EXPECT_TRUE(contains(error_of(recipe_of(body)), "mount")) << volumes;
    EXPECT_TRUE(contains(error_of(recipe_of("{}", body)), "mount")) << volumes;
  }
  EXPECT_EQ(must(recipe_of(R"({"Cmd": ["x"], "Volumes": {"data/": {}}})")).mounts.at(0).target, "/data");
}

TEST(Signals, RealTimeOnesAreNamedAsInDocker) {
  EXPECT_EQ(must(parse_signal("SIGRTMIN")), SIGRTMIN);
  EXPECT_EQ(must(parse_signal("SIGRTMIN+3")), SIGRTMIN + 3);
  EXPECT_EQ(must(parse_signal("rtmax-1")), SIGRTMAX - 1);
  for (const char* text : {"RTMIN+9223372036854775807", "RTMIN+-25", "RTMIN-3", "RTMINUS"})
    EXPECT_FALSE(parse_signal(text)) << text;
}

TEST(Stations, ANameIsNeverAWildcard) {
  const Station caller{.name = "a", .networks = {{"net", {}}}};
  const Station called{.name = "b", .networks = {{"net", {.aliases = {"*.test"}}}}};
  EXPECT_EQ(names_between(caller, called), (std::vector<std::string>{"b", "b.net"}));
  EXPECT_FALSE(
      names_between({.name = "a", .networks = {{"none", {}}}}, {.name = "b", .networks = {{"none", {}}}}));
}

TEST(ImagePatterns, AStarStaysWithinOnePart) {
  EXPECT_TRUE(image::matches_pattern("postgres:*", "docker.io/library/postgres:16"));
  EXPECT_TRUE(image::matches_pattern("postgres", "docker.io/library/postgres:16"));
  EXPECT_TRUE(image::matches_pattern("corp.test/tools/*", "corp.test/tools/jq:1"));
  EXPECT_FALSE(image::matches_pattern("postgres", "docker.io/library/postgresx:16"));
  EXPECT_FALSE(image::matches_pattern("postgres:*", "postgres:5000/other:latest"));
  EXPECT_FALSE(image::matches_pattern("corp.test/tools/*", "corp.test/tools/deep/jq:1"));
}

TEST(HealthTrials, FailuresCountOnlyAfterTheStartPeriodOrAPass) {
  const HealthCheck check{.retries = 2};
  Health health{.status = "starting"};
  for (int count = 0; count < 9; ++count) add_trial(health, {.exit_code = 1}, check, true);
  EXPECT_EQ(health.status, "starting");
  add_trial(health, {}, check, true);
  add_trial(health, {.exit_code = 1}, check, true);
  EXPECT_EQ(health.status, "healthy");
  add_trial(health, {.exit_code = 1}, check, true);
  EXPECT_EQ(health.status, "unhealthy");
}

std::string read_on(Log::Reader& reader) {
  std::string text;
  while (const auto piece = reader.next()) text += piece->bytes;
  return text;
}

TEST(ContainerLog, AReaderThatKeepsUpMissesNothingAsTheFilesTakeTurns) {
  const Scratch scratch;
  Log log(scratch.path("log"), 200);
  Log::Reader follower(log);
  EXPECT_EQ(read_on(follower), "");
  must(log.open());
  std::string written;
  std::string followed;
  for (int number = 0; number < 100; ++number) {
    log.add(Outlet::output, fmt::format("{}\n", number));
    written += fmt::format("{}\n", number);
    if (number % 3 == 0) followed += read_on(follower);
  }
  EXPECT_EQ(followed, written);
  Log::Reader late(log);
  const std::string kept = read_on(late);
  EXPECT_TRUE(written.ends_with(kept) && kept.size() > 15 && kept.size() < 50) << kept;
}

TEST(ContainerLog, GoesOnAfterAPieceThatWasCutShort) {
  const Scratch scratch;
  const auto write = [&](std::string_view text) {
    Log log(scratch.path("log"), 1000);
    must(log.open());
    log.add(Outlet::errors, text);
  };
  write("whole ");
  write("torn");
  const std::string bytes = must(read_file(scratch.path("log")));
  scratch.write("log", bytes.substr(0, bytes.size() - 1));
  write("next");
  Log log(scratch.path("log"), 1000);
  Log::Reader reader(log);
  EXPECT_EQ(read_on(reader), "whole next");
}

}  // namespace
}  // namespace cofferdam::engine
