#include <random>

#include "base/text/text.hpp"
#include "workspace/git/config.hpp"
#include "workspace/git/index.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/project.hpp"

namespace cofferdam::workspace {
namespace {

constexpr const char* first_commit = "git init -q -b main; echo 1 >f; git add f; git commit -qm one";

TEST(GitConfig, ReadsWhatGitReads) {
  const std::vector<std::string> pieces = {
      "[a]", "[A.b]", "[a \"B\\\"\"]", "[a.b \"c\"]", "\n", "\n", "\r\n", "\r", "k", "k=", "K-2 = ", "v", " ",
      "\"",  "\\",    "\\\n",          "\\n",         "#",  ";",  "[",    "]",  "=", "\f"};
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the cases must be the same every time.
  const Scratch scratch;
  std::vector<std::string> texts(400, "[s]");
  for (std::size_t at = 0; at < texts.size(); ++at) {
    for (std::size_t count = random() % 9; count > 0; --count) texts[at] += pieces[random() % pieces.size()];
    scratch.write(std::to_string(at), texts[at]);
  }
  const std::string listed = storage::shell_in(
      scratch.path(""), "for n in $(seq 0 399); do git config -z -l -f $n || printf !; printf @; done");
  std::size_t compared = 0;
  for (std::size_t at = 0; const std::string_view theirs : split(listed, '@')) {
    if (at == texts.size()) break;
    const std::string& text = texts[at++];
    const std::optional<std::vector<GitSetting>> settings = parse_git_config(text);
    ASSERT_EQ(settings.has_value(), !theirs.ends_with('!')) << printable(text);
    if (!settings) continue;
    std::string ours;
    for (const GitSetting& one : *settings) ours += one.key() + (one.value ? "\n" + *one.value : "") + '\0';
    // Releases of git differ in whether white space within a value becomes spaces.
    EXPECT_EQ(replace_all(ours, "\r", " "), replace_all(theirs, "\r", " ")) << printable(text);
    compared += settings->size();
  }
  EXPECT_GT(compared, 40);
}

TEST(GitConfig, OnlyKnownKeysWithPlainValuesAreHarmless) {
  for (const char* text :
       {"[remote \"o\"]url=https://x.test/a", "[remote \"o\"]url=../other",
        "[branch \"m\"]merge=refs/heads/m", "[submodule \"s\"]update=rebase", "[user]name=N"}) {
    EXPECT_TRUE(risky_git_changes("", text).empty()) << text;
  }
  for (const char* text :
       {"[core]sshCommand=x", "[alias]s=!x", "[include]path=x", "[includeIf \"gitdir:/\"]path=x",
        "[filter \"f\"]clean=x", "[credential]helper=x", "[remote \"o\"]uploadpack=x",
        "[remote \"o\"]url=ext::sh", "[remote \"o\"]url=odd://x", "[remote \"o\"]url=ssh://-oProxyCommand=x",
        "[branch \"m\"]remote=ext::sh", "[submodule \"s\"]update=!x", "[url \"ext::x\"]insteadOf=a",
        "[user]name=N\n[CORE] pager=x", "[future]key=x", "[user"}) {
    EXPECT_FALSE(risky_git_changes("", text).empty()) << text;
  }
  EXPECT_FALSE(risky_git_changes("[core]hooksPath=/dev/null", "").empty());
  EXPECT_FALSE(risky_git_changes("[core]pager=a\npager=b", "[core]pager=b\npager=a").empty());
  EXPECT_TRUE(risky_git_changes("[core]pager=a", "[core]pager=a\n[user]name=N").empty());
}

TEST(GitStaging, TheHarmlessPartOfAConfigAppliesAndTheRestWaits) {
  Project project;
  project.host("git init -q; git remote add old ../old; echo '# mine' >>.git/config");
  const std::string original = project.read(".git/config");
  project.run("git remote remove old; git remote add new ../new; git config core.pager evil");
  EXPECT_EQ(project.host("git config --get-regexp 'url|pager'; grep mine .git/config"),
            "remote.new.url ../new\n# mine\n");
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(must(project.review().apply({})).stuck.empty());
    EXPECT_EQ(project.host("git config core.pager"), "evil\n");
    EXPECT_TRUE(must(project.review().undo()).stuck.empty());
    EXPECT_EQ(project.read(".git/config"), original);
  }
}

TEST(GitStaging, RefsAndIndexAreAppliedTogether) {
  Project project;
  project.host(first_commit);
  project.header.review = true;
  project.run("echo 2 >f; git commit -qam two; echo 3 >g");
  must(project.review().apply({project.path(".git/index")}));
  EXPECT_EQ(project.host("git fsck; git log --format=%s; git status --short"), "two\none\n");
  EXPECT_EQ(waiting_paths(project.review()), std::vector<std::string>({"g"}));
}

TEST(GitStaging, RefsAndIndexAreHeldTogether) {
  Project project;
  project.host(first_commit);
  project.run("echo 2 >f; git commit -qam two; git tag v2", "echo mine >g; git add g");
  EXPECT_EQ(project.host("git fsck --no-dangling; git log --format=%s; git tag; git status --short"),
            "one\nA  g\n");
}

TEST(GitStaging, GitStatusOnTheHostIsNoConflict) {
  Project project;
  project.host(first_commit);
  const std::string refresh = "touch -d @5 f; git status";
  EXPECT_TRUE(waiting_paths(project.run("echo 2 >g; git add g; git commit -qm two", refresh)).empty());
  project.host("touch -d @6 f; git status");
  EXPECT_TRUE(must(project.review().undo()).stuck.empty());
  EXPECT_EQ(project.host("git fsck --no-dangling; git log --format=%s; git status --short"), "one\n");
}

TEST(GitStaging, ARunCannotRewriteAnObject) {
  Project project;
  project.host(first_commit);
  project.run("for object in $(find .git/objects -type f); do rm $object; echo forged >$object; done");
  EXPECT_EQ(project.host("git fsck; git show HEAD:f"), "1\n");
}

TEST(GitIndex, ADigestIgnoresOnlyCachedTimes) {
  for (const char* setup :
       {"git init -q", "git init -q; git config index.version 4", "git init -q --object-format=sha256"}) {
    const Project project;
    const auto after = [&](const std::string& script) {
      project.host(script);
      return git_index_digest(project.read(".git/index"));
    };
    const std::string first =
        after(std::string(setup) + "; mkdir d; echo 1 >d/a; echo 2 >d/ab; touch n; git add d; git add -N n");
    const std::string bytes = project.read(".git/index");
    EXPECT_EQ(after("touch -d @5 d/a; git status; git write-tree"), first) << setup;
    EXPECT_NE(project.read(".git/index"), bytes);
    EXPECT_NE(after("git update-index --chmod=+x d/a"), first);
    EXPECT_NE(git_index_digest(bytes.substr(0, bytes.size() - 3)), first);
  }
}

TEST(GitIndex, MarksAreThoseThatGitWritesAndComeOffAgain) {
  for (const char* setup :
       {"git init -q", "git init -q; git config index.version 4; git config index.threads 2",
        "git init -q --object-format=sha256"}) {
    const Project project;
    project.host(std::string(setup) +
                 "; mkdir d; seq 20 | (cd d; xargs touch); echo 1 | tee dd e; git add .");
    const std::string plain = project.read(".git/index");
    const Remarked marked = mark_in_index(plain, {"d", "e"}).value();
    EXPECT_EQ(marked.paths.size(), 21) << setup;
    must(write_file(project.path(".git/index"), marked.bytes));
    EXPECT_EQ(project.host("git fsck 2>/dev/null; git ls-files -t | grep -v ^S"), "H dd\n");
    const Remarked unmarked = unmark_in_index(marked.bytes, marked.paths).value();
    EXPECT_TRUE(unmarked.paths.empty());
    EXPECT_EQ(git_index_digest(unmarked.bytes), git_index_digest(plain));
    EXPECT_EQ(find_in_index(plain, {"e", "absent"}).at(0).id + "\n", project.host("git hash-object e"));
    project.host("echo 2 >dd; git add dd");
    EXPECT_EQ(differing_index_paths(plain, project.read(".git/index")), std::vector{path_key("dd")});
  }
}

TEST(LinkedRepository, IsMountedOnlyIfItNamesTheWorkspaceInTurn) {
  const Project project;
  project.host(std::string(first_commit) +
               "; git worktree add -q ../tree; git submodule -q add $PWD sub; mkdir ../a ../b ../c\n" +
               "cp ../tree/.git ../a; echo \"gitdir: $PWD/.git\" >../b/.git; echo \"gitdir: "
               "$PWD/.git/modules/sub\" >../c/.git");
  const std::string above = project.folder.substr(0, project.folder.rfind('/'));
  GitReader git;
  EXPECT_EQ(linked_git_folder(git, above + "/tree"), project.path(".git"));
  EXPECT_EQ(linked_git_folder(git, project.path("sub")), project.path(".git/modules/sub"));
  for (const char* forged : {"/a", "/b", "/c", "/project"})
    EXPECT_EQ(linked_git_folder(git, above + forged), std::nullopt);
}

}  // namespace
}  // namespace cofferdam::workspace
