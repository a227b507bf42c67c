#include <rapidcheck.h>

#include "base/json/document.hpp"
#include "base/text/encoding.hpp"
#include "policy/routes/table.hpp"
#include "support/testing.hpp"

namespace cofferdam::policy {
namespace {

Result<std::vector<Route>> routes_from(std::string_view toml) {
  return parse_routes(must(parse_toml(toml))["route"]);
}

std::vector<Route> api_routes(std::string_view keys) {
  return must(routes_from(fmt::format("[[route]]\nhost = 'api.test'\n{}", keys)));
}

bool route_allows(std::string_view keys, std::string_view method, std::string_view target) {
  return must(RouteTable::make(api_routes(keys))).allows({Scheme::https, "api.test", 443}, method, target);
}

bool pattern_takes(std::string_view pattern, std::string_view target) {
  return route_allows(fmt::format("allow = ['GET {}']", pattern), "GET", target);
}

TEST(RouteHost, IsParsedIntoOneSpelling) {
  EXPECT_EQ(must(Host::parse("API.Corp.Test.")).text(), "api.corp.test");
  EXPECT_EQ(must(Authority::parse("[0:0::1]:8443")).host.text(), "::1");
  EXPECT_EQ(must(Authority::parse("a.test:8443")).port, 8443);
  EXPECT_FALSE(Host::parse(std::string_view("a.test\0.evil.test", 17)));
  EXPECT_FALSE(Host::parse(std::string(64, 'a') + ".test"));
  for (const char* text : {"",           ".",        "a..test",  "a.test..", "a%2etest",     "a\ttest",
                           "a test",     "ä.test",   "u@a.test", "127.1",    "2130706433",   "0x7f.0.0.1",
                           "010.0.0.1",  "1.2.3.4.", "a.test:",  "a.test:0", "a.test:65536", "a.test:+1",
                           "a.test:1:2", "[a.test]", "[::1",     "[::1%lo]"}) {
    EXPECT_FALSE(Authority::parse(text)) << text;
  }
}

TEST(RouteHost, AWildcardTakesOnlyNamesBeneathIt) {
  EXPECT_TRUE(host_matches("*.corp.test", "a.b.corp.test"));
  for (const char* host : {"corp.test", "evilcorp.test", "a.corp.test.evil.test"}) {
    EXPECT_FALSE(host_matches("*.corp.test", host)) << host;
  }
}

TEST(RouteTarget, NormalisingTwiceChangesNothingAndLeavesNoWayUp) {
  const auto piece =
      rc::gen::element<std::string>("/", ".", "..", "%2e", "%2F", "%25", "2e", "a", "?", "%41", "é", "@");
  EXPECT_TRUE(rc::check([&] {
    std::string text = "/";
    for (const std::string& part : *rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(piece)))
      text += part;
    const auto target = RequestTarget::parse(text);
    if (!target) return;
    RC_ASSERT(must(RequestTarget::parse(target->text())).text() == target->text());
    RC_ASSERT(!(*percent_decode(target->path) + '/').contains("/../"));
  }));
}

TEST(RoutePattern, OneStarStaysInASegmentAndTwoCross) {
  EXPECT_TRUE(pattern_takes("/repos/*/issues", "/repos/app/issues"));
  EXPECT_FALSE(pattern_takes("/repos/*/issues", "/repos/a/b/issues"));
  EXPECT_FALSE(pattern_takes("/users/*", "/users/"));
  EXPECT_TRUE(pattern_takes("/*", "/"));
  EXPECT_TRUE(pattern_takes("/pkg/**.tgz", "/pkg/a/b.tgz"));
  EXPECT_FALSE(pattern_takes("/pkg/**.tgz", "/pkg/a/bxtgz"));
  EXPECT_FALSE(pattern_takes("/user", "/user/"));
  EXPECT_TRUE(pattern_takes("/a+(b)/@c", "/a+(b)/%40c"));
}

TEST(RoutePattern, AQueryMatchesOnlyAPatternWithOne) {
  EXPECT_FALSE(pattern_takes("/**", "/a?x=1"));
  EXPECT_TRUE(pattern_takes("/a?*", "/a"));
  EXPECT_TRUE(pattern_takes("/a?*", "/a?x=1&y=/"));
  EXPECT_TRUE(pattern_takes("/a?x=*", "/a?x=1"));
  for (const char* target : {"/a", "/a?x=1&y=2", "/a?x=1;y=2", "/a?x%3D1"})
    EXPECT_FALSE(pattern_takes("/a?x=*", target)) << target;
}

TEST(RoutePattern, MethodsAreExact) {
  EXPECT_FALSE(route_allows("allow = ['GET /']", "HEAD", "/"));
  EXPECT_TRUE(route_allows("allow = ['GET|HEAD /']", "HEAD", "/"));
  EXPECT_TRUE(route_allows("allow = ['* /']", "PATCH", "/"));
  EXPECT_FALSE(route_allows("", "GET", "/"));
}

TEST(RoutePattern, ADenialMatchesInDoubt) {
  const char* keys = "allow = ['GET /**?*']\ndeny = ['GET /a/b', 'GET /q?x=1']\nencoded_slashes = true";
  for (const char* target : {"/a/b", "/a/b/", "/a%2fb", "/a/b?z", "/q?y=2&x=1"})
    EXPECT_FALSE(route_allows(keys, "GET", target)) << target;
  EXPECT_TRUE(route_allows(keys, "GET", "/q?x=12"));
}

TEST(RouteReader, NamesTheLineAndTheCause) {
  for (const auto& [keys, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"alow = []", "did you mean `allow`"},
           {"allow = ['get /']", "capitals"},
           {"allow = ['GET /a/../b']", "`..`"},
           {"allow = [1]", "patterns such as"},
           {"auth = 'bearer'", "needs a `secret`"},
           {"auth = 'header:Host'\nsecret = 's'", "must be bearer"},
           {"rate = '10/day'", "10/s"},
           {"expect = 'POST /'", "one GET"},
           {"allow = ['GET /']\nscheme = 'tcp'\nport = 1", "raw TCP"},
           {"git = { repository = 'a/../b' }", "acme/app"},
           {"rules = [{ request = 'POST /', body = { nonsense = 1 } }]", "nonsense"}}) {
    const auto routes = routes_from(fmt::format("[[route]]\nhost = 'api.test'\n{}", keys));
    ASSERT_TRUE(contains(error_of(routes), cause));
    EXPECT_EQ(routes.error().line, 3U) << keys;
  }
  EXPECT_TRUE(contains(error_of(routes_from("[[route]]\nhost = 'https://a.test'")), "bare name"));
  EXPECT_TRUE(
      contains(error_of(routes_from(
                   "[[route]]\nhost = '*.a.test'\n[[route]]\nhost = 'b.a.test'\nscheme = 'tcp'\nport = 443")),
               "share a port"));
  EXPECT_TRUE(contains(error_of(check_route_list(std::vector<Route>(max_routes + 1))), "more than 1024"));
}

TEST(RouteLowering, TheCredentialIsPartOfTheCall) {
  const Policy policy = must(Policy::parse(lower_routes(api_routes("allow = ['GET /']\nsecret = 'low'"))));
  Json call = request_arguments("GET", must(RequestTarget::parse("/")), false);
  call.set("scheme", "https").set("host", "api.test").set("port", 443);
  EXPECT_EQ(decide(policy, route_call::request, call.set("secret", "low")).effect, Effect::allow);
  EXPECT_EQ(decide(policy, route_call::request, call.set("secret", "high")).effect, Effect::deny);
}

TEST(RouteLowering, TwoStarsTakeAllThatOneDoes) {
  const RouteTable table = must(RouteTable::make(api_routes("allow = ['GET /**']\ngraphql = {}")));
  const auto decision = [&](const char* path) {
    return table.decide({Scheme::https, "api.test", 443}, route_call::request,
                        {request_arguments("GET", {.path = path}, false)}, false);
  };
  EXPECT_NE(decision("/a\nb").route, nullptr);
  EXPECT_EQ(decision("/GraphQL").rule, "deny graphql");
}

TEST(RouteSettings, MayOnlyTighten) {
  const auto before = api_routes("max_requests = 5\nallow = ['GET /**']");
  EXPECT_TRUE(keeps_settings(before, {}));
  EXPECT_TRUE(keeps_settings(before, api_routes("max_requests = 4\nallow = ['GET /a']")));
  for (const char* keys : {"", "max_requests = 6", "max_requests = 5\ntrusted = true",
                           "max_requests = 5\nname = 'fresh counts'"}) {
    EXPECT_FALSE(keeps_settings(before, api_routes(keys))) << keys;
  }
  const std::string unlimited = "allow = ['GET /**']";
  EXPECT_FALSE(keeps_settings(
      api_routes("max_requests = 1\nallow = ['GET /a']\n[[route]]\nhost = 'api.test'\nname = 'b'\n" +
                 unlimited),
      api_routes("name = 'b'\n" + unlimited)));
}

TEST(RouteSettings, ALooserRouteMayNotTakeAnothersRequests) {
  const std::string next = "\n[[route]]\nhost = 'api.test'\n";
  const std::string pay = next + "max_requests = 1\nallow = ['POST /pay']";
  const auto before = api_routes("allow = ['GET /status']" + pay);
  EXPECT_TRUE(keeps_settings(before, before));
  EXPECT_FALSE(keeps_settings(before, api_routes("allow = ['GET /status', 'POST /pay']" + pay)));

  const std::string first = "max_requests = 1\nallow = ['GET /a']";
  const std::string rest = next + "allow = ['GET /**']" + next;
  const std::string last = "max_requests = 1\nallow = ['GET /b']";
  EXPECT_FALSE(keeps_settings(api_routes(first + rest + last), api_routes(last + rest + first)));
}

}  // namespace
}  // namespace cofferdam::policy
