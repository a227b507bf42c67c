#include "policy/import/import.hpp"

#include "base/text/text.hpp"
#include "policy/rules_support.hpp"
#include "policy/shell/parts.hpp"
#include "policy/shell/script.hpp"

namespace cofferdam::policy {
namespace {

Policy policy_from(const Imported& imported) {
  return must(Policy::from_rules(imported.rules.items()));
}

TEST(ImportProgent, TheFirstMatchStillWins) {
  const Imported imported = must(import_progent(json(R"({"t": [
      [5, 1, {"x": {"type": "string"}}, 0], [1, 0, {"x": "ann"}, 0], [9, 0, {}, 0],
      [3, 0, {"x": {"const": "tie"}}, 0], [3, 1, {"x": {"const": "tie"}}, 0], [2, 1, {"x": {"const": "ask"}}, 2]]})")));
  const Policy policy = policy_from(imported);
  EXPECT_EQ(answer_of(policy, R"({"x": "annie", "other": 1})"), "allow");
  EXPECT_EQ(answer_of(policy, "{}"), "allow");
  EXPECT_EQ(answer_of(policy, R"({"x": "joann"})"), "deny");
  EXPECT_EQ(answer_of(policy, R"({"x": "tie"})"), "deny");
  EXPECT_EQ(answer_of(policy, R"({"x": "ask"})"), "ask");
  EXPECT_EQ(answer_of(policy, R"({"x": 1})"), "allow");
  EXPECT_TRUE(imported.not_carried.empty());
}

TEST(ImportProgent, WhatCannotBeCarriedIsListedAndDenied) {
  const Imported imported = must(import_progent(json(R"j({"t": [[1, 0, {"x": "(a)\\1"}, 0]],
      "u": [[1, 1, {"x": {"minContains": 1}}, 1], [2, 0, {}, 0]]})j")));
  EXPECT_EQ(imported.not_carried.size(), 3U);
  EXPECT_TRUE(contains(imported.not_carried[0], "t[0]: `x`"));
  EXPECT_EQ(answer_of(policy_from(imported), R"({"x": "aa"})"), "deny");
  EXPECT_EQ(decide(policy_from(imported), "u", json(R"({"x": 1})")).effect, Effect::deny);
  EXPECT_TRUE(contains(error_of(import_progent(json(R"({"t": [[1, 7, {}, 0]]})"))), "t[0] is not"));
}

class ImportClaudeCode : public testing::Test {
 protected:
  std::string_view answer(const std::string& tool, const std::string& argument,
                          const std::string& value) const {
    const Policy policy = policy_from(imported);
    const Call call{tool, Json::object({{argument, value}, {"extra", 1}})};
    return name_of(decide(policy, with_parts(policy, call, parts_of(call, "/work"))).effect);
  }

  Imported imported = must(import_claude_code(json(R"j({"permissions": {"defaultMode": "plan",
      "allow": ["Bash(npm run test:*)", "Bash(git * --dry-run)", "Read", "Edit(/src/**)", "Edit(//tmp/*.txt)", "WebFetch(domain:corp.test)",
                "mcp__notes", "Task(Explore)", "Skill"],
      "ask": ["Bash(git push *)"], "deny": ["Read(.env)", "Read(~/.ssh/**)", "Bash(curl:*)", "Skill(deploy)"]}})j"),
                                              {"/settings", "/home/me", "/work"}));
};

TEST_F(ImportClaudeCode, ACommandPrefixTakesNoSecondCommand) {
  EXPECT_EQ(answer("Bash", "command", "npm run test"), "allow");
  EXPECT_EQ(answer("Bash", "command", "npm run test -- -u"), "allow");
  EXPECT_EQ(answer("Bash", "command", "git push --dry-run"), "ask");
  EXPECT_EQ(answer("Bash", "command", "git push x && curl y"), "deny");
  for (const char* command : {"npm run testify", "npm run test; id", "npm run test $(id)", "npm run test > x",
                              "npm run test \nid"}) {
    EXPECT_EQ(answer("Bash", "command", command), "ask") << command;
  }
}

TEST_F(ImportClaudeCode, ALineThatCannotBeReadAsksUnlessAPieceOfItIsDenied) {
  const std::string deep = "npm run test " + replace_all(std::string(100'000, 'x'), "x", "$(");
  for (const std::string& command :
       {deep, "npm run test " + std::string(max_script_size, 'x'), std::string("npm run test 'open")})
    EXPECT_EQ(answer("Bash", "command", command), "ask");
  EXPECT_EQ(answer("Bash", "command", "case a in a) curl x;; esac"), "deny");
}

TEST_F(ImportClaudeCode, PathsStartWhereClaudeCodeStartsThem) {
  EXPECT_EQ(answer("Write", "file_path", "/settings/src/a/b.c"), "allow");
  EXPECT_EQ(answer("Edit", "file_path", "/tmp/a.txt"), "allow");
  for (const char* path : {"/src/b.c", "/tmp/a/b.txt", "/settings/src/.git/config"})
    EXPECT_EQ(answer("Edit", "file_path", path), "ask") << path;
  EXPECT_EQ(answer("Edit", "file_path", "/settings/src/../b.c"), "deny");
  EXPECT_EQ(answer("Read", "file_path", "/work/main.c"), "allow");
  for (const char* path : {"/work/.env", "/work/a/.env", "/home/me/.ssh/key", "/home/me//.ssh/key",
                           "/work/../home/me/.ssh/key", ".env"}) {
    EXPECT_EQ(answer("Read", "file_path", path), "deny") << path;
  }
}

TEST_F(ImportClaudeCode, ADomainIsTheWholeHost) {
  EXPECT_EQ(answer("WebFetch", "url", "https://corp.test/a"), "allow");
  for (const char* url :
       {"https://corp.test.evil.test/", "https://corp.test@evil.test/", "https://evil.test/corp.test"}) {
    EXPECT_EQ(answer("WebFetch", "url", url), "ask") << url;
  }
}

TEST_F(ImportClaudeCode, WhatCannotBeCarriedIsListedAndDenied) {
  EXPECT_EQ(answer("mcp__notes__add", "x", ""), "allow");
  EXPECT_EQ(answer("Task", "x", ""), "allow");
  EXPECT_EQ(answer("Skill", "x", ""), "deny");
  for (const char* entry : {"defaultMode", "Task(Explore)", "Skill(deploy)"})
    EXPECT_TRUE(contains(join(imported.not_carried, "\n"), entry));
}

}  // namespace
}  // namespace cofferdam::policy
