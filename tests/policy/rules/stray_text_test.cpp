#include "base/json/document.hpp"
#include "policy/routes/route.hpp"
#include "policy/rules/policy.hpp"
#include "support/testing.hpp"

namespace cofferdam::policy {
namespace {

std::string fault_of_rule(std::string_view rule) {
  return error_of(Policy::from_rules({json(rule)}));
}

std::string fault_of_route(std::string_view keys) {
  return error_of(parse_route(must(parse_toml(fmt::format("host = 'api.test'\n{}", keys)))));
}

TEST(StrayText, ARestrictionThatCouldNeverApplyIsAnError) {
  for (const char* tool : {"delete_all ", " delete_all", "delete_all\\t", "delete_all\\n", "delete_* ",
                           "delete_all\\u00a0", "delete\\u200b_all", "\\ufeffdelete_all"}) {
    for (const char* effect : {"forbid", "ask", "allow"}) {
      EXPECT_TRUE(contains(fault_of_rule(fmt::format(R"({{"effect": "{}", "tool": "{}"}})", effect, tool)),
                           "names nothing"));
    }
  }
  for (const char* condition :
       {R"("args": {"path ": "a"})", R"("args": {"path": "/etc/passwd "})",
        R"("args": {"to": {"one_of": [" a"]}})", R"("args": {"path": {"under": "/etc\u00a0"}})",
        R"("args": {"pattern": {"glob": "*.pem "}})", R"("args": {"a": {"fields": {"regex": "x "}}})",
        R"("schema": {"required": ["force "]})",
        R"("schema": {"properties": {"force ": {"const": true}}})"}) {
    EXPECT_TRUE(contains(fault_of_rule(fmt::format(R"({{"effect": "forbid", "tool": "t", {}}})", condition)),
                         "invisible character"))
        << condition;
  }
  EXPECT_TRUE(contains(fault_of_rule(R"({"effect": "allow", "tool": "t", "args": {"a": {"not": "root "}}})"),
                       "write a regex"));
}

TEST(StrayText, WhatIsMeantPasses) {
  for (const char* rule :
       {R"({"effect": "forbid", "tool": "Delete all", "args": {"command": {"regex": "rm .* "}}})",
        R"({"effect": "forbid", "tool": "t", "args": {"a": " ", "b": "line\n", "c": "\u2764\ufe0f"}})",
        R"({"effect": "forbid", "tool": "t", "schema": {"description": "Why not. "}})",
        R"({"effect": "allow", "tool": "t", "args": {"text": "as it was sent "}})"}) {
    EXPECT_EQ(fault_of_rule(rule), "(it succeeded)");
  }
}

TEST(StrayText, RoutesAreReadAlike) {
  const std::string forbid = "[[rules]]\neffect = 'forbid'\nrequest = 'POST /m'\n";
  for (const std::string& keys : std::vector<std::string>{
           "deny = ['GET /admin\u00a0']", "deny = ['GET /ad\u200bmin']",
           "git = { repository = 'acme/app\u00a0' }", "graphql = { query = ['viewer '] }",
           forbid + "body = { required = ['tools '] }", forbid + "args.query.fields = { state = 'all ' }"}) {
    EXPECT_TRUE(contains(fault_of_route(keys), "invisible character")) << keys;
  }
  EXPECT_TRUE(contains(fault_of_route(forbid + "headers = { required = ['X_Sudo'] }"), "as `x-sudo`"));
  EXPECT_EQ(fault_of_route("deny = [' GET /admin ']"), "(it succeeded)");
}

}  // namespace
}  // namespace cofferdam::policy
