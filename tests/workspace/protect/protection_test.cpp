#include "workspace/protect/protection.hpp"

#include "base/text/text.hpp"
#include "workspace/project.hpp"

namespace cofferdam::workspace {
namespace {

struct HeldCase {
  const char* name;
  const char* before;
  const char* script;
  const char* held;  ///< The files that wait, with spaces between.
};

void PrintTo(const HeldCase& tried, std::ostream* out) {
  *out << tried.name;
}

constexpr auto held_cases = std::to_array<HeldCase>({
    {"NewAtAnyDepth", "",
     "mkdir -p a/b/.vscode a/.claude; touch a/b/.envrc a/b/.vscode/tasks.json a/.claude/settings.json "
     "a/.mcp.json a/cofferdam.toml a/b/AGENTS.md",
     "a/.claude/settings.json a/.mcp.json a/b/.envrc a/b/.vscode/tasks.json a/b/AGENTS.md a/cofferdam.toml"},
    {"ChangedOrRemoved", "touch .envrc .mcp.json CLAUDE.md",
     "echo x >.envrc; rm .mcp.json; chmod +x CLAUDE.md", ".envrc .mcp.json CLAUDE.md"},
    {"OnlyTouched", "touch -d @5 .envrc", "touch .envrc", ""},
    {"OtherCase", "", "touch .ENVRC", ".ENVRC"},
    {"RenamedIntoPlace", "", "mkdir x; touch x/tasks.json; mv x .vscode", ".vscode/tasks.json"},
    {"RemovedWithTheirFolder",
     "mkdir -p m/.vscode; touch m/.envrc m/.vscode/tasks.json; git init -q m; touch m/.git/hooks/pre-push",
     "rm -r m", ""},
    {"NewLink", "", "touch x; ln -s x .envrc", ".envrc x"},
    {"LinkOnTheWay", "", "ln -s /elsewhere .github", ".github"},
    {"TargetOfALink", "mkdir -p far/off; touch env; ln -s ../../env far/off/.envrc", "echo x >env", "env"},
    {"TargetOfADanglingLink", "ln -s later/env .envrc", "mkdir later; echo x >.envrc", "later/env"},
    {"ChainOfLinks", "mkdir s t; ln -s s .vscode; ln -s ../u/f s/tasks.json; ln -s t u", "touch t/f", "t/f"},
    {"LinkInAChain", "mkdir t v; ln -s u/f .envrc; ln -s t u", "ln -sfn v u", "u"},
    {"LoopOfLinks", "ln -s a .envrc; ln -s .envrc a", "touch b", ""},
    {"Hook", "git init -q", "touch .git/hooks/pre-commit", ".git/hooks/pre-commit"},
    {"HookOfANewRepository", "", "git init -q a/b; touch a/b/.git/hooks/post-checkout",
     "a/b/.git/hooks/post-checkout"},
    {"HookOfABareRepository", "", "git init -q --bare b; touch b/hooks/update", "b/hooks/update"},
    {"HookOfAFutureSubmodule", "git init -q",
     "mkdir -p .git/modules/a/b/hooks; touch .git/modules/a/b/hooks/x", ".git/modules/a/b/hooks/x"},
    {"HooksReplacedByALink", "git init -q --template=", "ln -s ../h .git/hooks", ".git/hooks"},
    {"TargetOfALinkedHook", "git init -q; ln -s ../../check .git/hooks/pre-push", "touch check", "check"},
    {"HooksPath", "git init -q deep; git -C deep config core.hooksPath ../tools",
     "mkdir tools; touch tools/pre-commit", "tools/pre-commit"},
    {"NewHooksPath", "git init -q", "git config core.hooksPath h; mkdir h; touch h/pre-commit",
     ".git/config h/pre-commit"},
    {"HooksPathOfTheRepositoryAbove", "git init -q ..; git config core.hooksPath project/h",
     "mkdir h; touch h/x", "h/x"},
    {"IncludedConfig",
     "git init -q; git config include.path ../shared; git config -f shared core.hooksPath h",
     "echo >>shared; mkdir h; touch h/x", "h/x shared"},
    {"RiskyConfig", "git init -q", "git config core.fsmonitor ./x", ".git/config"},
    {"WorktreeConfig", "git init -q", "git config -f .git/config.worktree core.pager x",
     ".git/config.worktree"},
    {"RedirectedCheckout", "git init -q", "git config core.worktree ../..", ".git/config"},
    {"Commondir", "git init -q", "echo ../x >.git/commondir", ".git/commondir"},
    {"CommondirOfAWorktree", "git init -q; git commit -q --allow-empty -m x; git worktree add -q w",
     "echo ../../../x >.git/worktrees/w/commondir", ".git/worktrees/w/commondir"},
    {"GitFile", "", "mkdir s; echo 'gitdir: /elsewhere' >s/.git", "s/.git"},
    {"LinkInAGitFolder", "git init -q", "mkdir .git/logs; ln -s /elsewhere .git/logs/HEAD", ".git/logs/HEAD"},
    {"RebaseWithCommands", "git init -q",
     "mkdir .git/rebase-merge; echo 'exec x' >.git/rebase-merge/git-rebase-todo",
     ".git/rebase-merge/git-rebase-todo"},
    {"RepositoryMadeInTwoRuns", "mkdir -p r/hooks r/objects r/refs; touch r/hooks/x",
     "echo 'ref: refs/heads/m' >r/HEAD", "r/HEAD"},
    {"HarmlessConfig", "git init -q",
     "git remote add o git@x.test:a/b; git config branch.m.remote o; git config user.name N", ""},
    {"BranchNamedConfig", "git init -q; git commit -q --allow-empty -m x",
     "git branch config; git branch hooks/x", ""},
    {"NewWorktree", "git init -q; git commit -q --allow-empty -m x",
     "git worktree add -q w; git -C w commit -q --allow-empty -m y", ""},
    {"NewSubmodule", "git init -q; git init -q ../lib; git -C ../lib commit -q --allow-empty -m x",
     "git submodule -q add $PWD/../lib deps/lib", ""},
});

class ProtectedPaths : public testing::TestWithParam<HeldCase> {};
INSTANTIATE_TEST_SUITE_P(Each, ProtectedPaths, testing::ValuesIn(held_cases),
                         testing::PrintToStringParamName());

TEST_P(ProtectedPaths, WaitForReview) {
  Project project;
  project.host(GetParam().before);
  storage::TreeListing before = storage::listing_of(project.folder);
  const std::vector<std::string> held =
      waiting_paths(project.run(std::string(GetParam().script) + "; touch plain"));
  EXPECT_EQ(join(held, " "), GetParam().held);
  storage::TreeListing after = storage::listing_of(project.folder);
  for (const std::string& path : held) EXPECT_EQ(after[path], before[path]) << path;
  EXPECT_TRUE(after.contains("plain"));
  EXPECT_TRUE(must(project.review().apply({})).stuck.empty());
}

TEST(ConfiguredProtection, CoversPatternsAndTheConfigsOwnFiles) {
  Project project;
  project.header.protection.patterns = {"Makefile", "ci/*.sh", "deploy/"};
  project.header.protection.paths = {project.path("conf/policy.json")};
  project.header.protection.memory.files = {"NOTES.md"};
  project.host("mkdir conf; touch conf/policy.json");
  const Review review = project.run(
      "mkdir -p a/ci ci deploy; touch a/Makefile a/ci/x.sh ci/x.sh deploy/k NOTES.md; rm -r conf");
  EXPECT_EQ(join(waiting_paths(review), " "), "NOTES.md a/Makefile ci/x.sh conf/policy.json deploy/k");
}

TEST(ConfiguredProtection, CoversTheUsersOwnHooksPath) {
  Project project;
  must(write_file(project.machine.host.home + "/.gitconfig", "[core]\n\thooksPath = my-hooks\n"));
  project.host("git init -q");
  EXPECT_EQ(join(waiting_paths(project.run("mkdir my-hooks; touch my-hooks/x")), " "), "my-hooks/x");
}

TEST(ConfiguredProtection, AHeldFileSharesNothingWithAnAppliedOne) {
  Project project;
  project.run("echo shown >.envrc; ln .envrc twin");
  project.host("echo swapped >twin");
  must(project.review().apply({}));
  EXPECT_EQ(project.read(".envrc"), "shown\n");
}

TEST(PathPatterns, MatchAsDocumented) {
  const auto matches = [](const char* pattern, const char* path) {
    storage::Patterns patterns;
    patterns.add(pattern);
    return patterns.follow(path).matched;
  };
  EXPECT_TRUE(matches("a", "x/a/y"));
  EXPECT_FALSE(matches("./a", "x/a"));
  EXPECT_TRUE(matches("a/**/b", "a/b"));
  EXPECT_TRUE(matches("a/**/b", "a/x/y/b/c"));
  EXPECT_FALSE(matches("a/*", "a"));
  EXPECT_TRUE(matches("**/a/b", "a/a/b"));
  EXPECT_TRUE(matches(storage::literal_pattern("[x]*").c_str(), "[x]*"));
  EXPECT_FALSE(matches(storage::literal_pattern("[x]*").c_str(), "xy"));
}

TEST(Submounts, AreNamedWithTheirEscapesUndone) {
  const std::string table = "1 0 8:1 / /p rw - x\n2 1 0:5 / /p/a\\040b rw - x\n3 1 0:6 / /pq rw - x\n";
  EXPECT_EQ(submounts("/p", table), std::vector<std::string>({"/p/a b"}));
}

TEST(OwnershipCheck, StopsAtItsLimit) {
  const Project project;
  project.host(fmt::format("seq {} | xargs touch", Ownership::max_examined));
  EXPECT_TRUE(check_ownership(project.folder).complete);
  project.host("touch more");
  EXPECT_FALSE(check_ownership(project.folder).complete);
}

}  // namespace
}  // namespace cofferdam::workspace
