#include "workspace/review/review.hpp"

#include <sys/xattr.h>

#include "base/text/text.hpp"
#include "workspace/project.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/stage/history.hpp"

namespace cofferdam::workspace {
namespace {

using Paths = std::vector<std::string>;

/// Each test runs with the stage on the workspace's file system, and on another.
class Staging : public testing::TestWithParam<const char*> {
 protected:
  Project project{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(By, Staging, testing::Values("/tmp", "/dev/shm"),
                         [](const auto& place) { return place.index == 0 ? "renaming" : "copying"; });

TEST_P(Staging, AppliesAsIfRunDirectlyAndUndoesExactly) {
  const std::string before =
      R"(mkdir -p gone/deep to-file again closed; echo 1 >gone/deep/f; echo 2 >to-file/f
    echo 3 >again/old; echo 4 >edit; echo 5 >to-folder; echo 6 >mode; ln -s edit link; echo 7 >closed/f; chmod 555 closed)";
  const std::string script = R"sh(rm -r gone to-file again to-folder; echo f >to-file; mkdir again to-folder
    echo n >again/new; echo n >to-folder/f; echo more >>edit; chmod 700 mode; ln -sfn mode link; mkfifo pipe
    echo x >"$(printf 'odd\377\n name')"; mkdir -m 500 shut; truncate -s 1M holes; echo 8 >closed/f; chmod 750 again)sh";
  const Project direct;
  direct.host(before + "\n" + script);
  project.host(before);
  const storage::TreeListing original = storage::listing_of(project.folder);

  EXPECT_EQ(waiting_paths(project.run(script)), Paths());
  EXPECT_EQ(storage::listing_of(project.folder), storage::listing_of(direct.folder));
  EXPECT_TRUE(must(project.review().undo()).stuck.empty());
  EXPECT_EQ(storage::listing_of(project.folder), original);
  EXPECT_TRUE(must(project.review().apply({})).stuck.empty());
  EXPECT_EQ(storage::listing_of(project.folder), storage::listing_of(direct.folder));
}

TEST_P(Staging, KeepsTimesAndNewHardLinks) {
  project.host("echo 1 >touched");
  project.run("touch -d @1000 touched; echo 2 >one; ln one two");
  EXPECT_EQ(project.host("stat -c %Y touched; stat -c %h two"), "1000\n2\n");
}

TEST_P(Staging, NeverOverwritesWhatTheUserChangedDuringTheRun) {
  project.host("mkdir d; echo 1 >both; echo 1 >d/removed; echo 1 >sly; touch -d @5 sly");
  const Review review =
      project.run("echo run >both; rm -r d; echo run >new; echo 2 >sly; echo run >free",
                  "echo user >both; echo user >d/removed; echo user >new; echo 3 >sly; touch -d @5 sly");
  EXPECT_EQ(waiting_paths(review), Paths({"both", "d/removed", "new", "sly"}));
  EXPECT_EQ(project.host("cat both d/removed new sly free"), "user\nuser\nuser\n3\nrun\n");
  const std::string staged = review.stage().folder() + "/files/both";
  EXPECT_TRUE(contains(join(describe_waiting(review.stage()), "\n"),
                       project.path("both") + "; the run's is at " + staged));
  EXPECT_EQ(must(read_file(staged)), "run\n");
}

TEST_P(Staging, OverwritesOnlyWhenAskedAndUndoBringsTheUsersVersionBack) {
  project.host("echo 1 >f");
  project.run("echo run >f", "echo user >f");
  EXPECT_EQ(must(project.review().apply({})).stuck.size(), 1);
  EXPECT_EQ(project.read("f"), "user\n");
  must(project.review().apply({}, OnConflict::overwrite));
  EXPECT_EQ(project.read("f"), "run\n");
  must(project.review().undo());
  EXPECT_EQ(project.read("f"), "user\n");
}

TEST_P(Staging, SeesAFolderThatTheUserSwappedIn) {
  project.host("mkdir d other; echo 1 >d/f; echo precious >other/f");
  EXPECT_EQ(waiting_paths(project.run("echo run >d/f", "mv d old; mv other d")), Paths({"d/f"}));
  EXPECT_EQ(project.read("d/f"), "precious\n");
}

TEST_P(Staging, NeverOverwritesWhatTheUserChangedAfterTheRun) {
  project.host("echo 1 >f; touch -d @5 f; echo 1 >g");
  project.header.review = true;
  project.run("echo run >f; echo run >g; echo run >new");
  project.host("echo 2 >f; touch -d @5 f; echo user >new");
  EXPECT_EQ(must(project.review().apply({})).stuck.size(), 2);
  project.host("echo later >>g");
  EXPECT_EQ(must(project.review().undo()).stuck.size(), 1);
  EXPECT_EQ(project.host("cat f new g"), "2\nuser\nrun\nlater\n");
}

TEST_P(Staging, AppliesAndDiscardsByPath) {
  project.header.review = true;
  project.run("mkdir -p a/b; chmod 750 a; echo 1 >a/b/one; echo 2 >a/two; echo 3 >three");
  EXPECT_TRUE(storage::listing_of(project.folder).empty());
  must(project.review().apply({project.path("a/b")}));
  must(project.review().discard({project.path("three")}));
  EXPECT_EQ(
      storage::listing_of(project.folder),
      storage::TreeListing({{"a", "folder 750 "}, {"a/b", "folder 755 "}, {"a/b/one", "file 644 1\n"}}));
  EXPECT_EQ(waiting_paths(project.review()), Paths({"a/two"}));
  EXPECT_TRUE(contains(error_of(project.review().apply({project.path("three")})), "no change of run"));
}

TEST_P(Staging, FollowsNoLinkOutOfTheTreeAndMakesNoSetuidFile) {
  project.host("mkdir d ../outside; echo safe >../outside/f; ln ../outside/f hard; ln -s ../outside soft");
  project.header.review = true;
  project.run(
      "echo run >hard; echo run >d/f; rm soft; mkdir soft; echo run >soft/f; cp /bin/true s; chmod 6755 s");
  project.host("rmdir d; ln -s ../outside d");
  EXPECT_EQ(must(project.review().apply({})).stuck.size(), 1);
  EXPECT_EQ(project.host("cat ../outside/f hard soft/f; stat -c %a s"), "safe\nrun\nrun\n755\n");
}

TEST_P(Staging, UndoesRunsOneAfterAnother) {
  project.host("echo 0 >f");
  const std::string first = project.run("echo 1 >f").stage().header().run;
  project.run("echo 2 >f");
  must(project.review().undo());
  must(Review(must(Stage::open(project.machine.host.state, first)), ignore_event).undo());
  EXPECT_EQ(project.read("f"), "0\n");
}

TEST(Stages, ARunThatChangesNothingLeavesNothing) {
  Project project;
  project.host("echo 1 >f; git init -q; git add f; git commit -qm one; touch -d @5 f");
  project.run(": >>f; echo 1 >scratch; rm scratch; git status");
  for (const Shelf shelf : {Shelf::active, Shelf::waiting, Shelf::applied}) {
    EXPECT_EQ(Stage::list(project.machine.host.state, shelf), Paths());
  }
}

TEST(Stages, AppliedFilesCarryNoOverlayMarks) {
  Project project;
  project.host("echo 1 >f");
  project.run("echo 2 >f; chmod 444 f");
  EXPECT_LT(::getxattr(project.path("f").c_str(), "user.overlay.origin", nullptr, 0), 0);
}

TEST(Stages, PruningNeverDropsUnappliedChanges) {
  Project project;
  const std::string& state = project.machine.host.state;
  const std::string waiting = project.run("echo 1 >.envrc").stage().header().run;
  for (std::size_t count = 0; count <= most_kept_for_undo; ++count) {
    project.header.run = fmt::format("20260102-{:06}", count);
    Stage stage = must(Stage::create(state, project.header));
    stage.changes().push_back({.path = "f", .state = ChangeState::applied});
    must(stage.settle());
  }
  prune_stages(state);
  EXPECT_EQ(Stage::list(state, Shelf::applied).size(), most_kept_for_undo);
  prune_stages(state, now() + time_kept_for_undo + std::chrono::minutes(1));
  EXPECT_EQ(Stage::list(state, Shelf::applied), Paths());
  EXPECT_EQ(Stage::list(state, Shelf::waiting), Paths({waiting}));
}

TEST(Stages, RunsElsewherePruneNothingAndAPrunedRunIsNotPassedOver) {
  Project project;
  const std::string& state = project.machine.host.state;
  project.run("echo 1 | tee .envrc f");
  const std::string waiting = project.header.run;
  project.run("echo 2 >g");
  StageHeader job = project.header;
  job.roots = {project.machine.host.home};
  for (std::size_t count = 0; count < most_kept_for_undo + 5; ++count) {
    job.run = fmt::format("20260102-{:06}", count);
    Stage stage = must(Stage::create(state, job));
    stage.changes().push_back({.path = "f", .state = ChangeState::applied});
    must(stage.settle());
  }
  prune_stages(state);
  EXPECT_EQ(Stage::list(state, Shelf::applied).size(), most_kept_for_undo + 1);
  EXPECT_EQ(must(choose_stage(state, "", project.folder, {Shelf::waiting, Shelf::applied})),
            project.header.run);

  prune_stages(state, now() + time_kept_for_undo + std::chrono::minutes(1));
  EXPECT_TRUE(contains(error_of(require_no_later_run(must(Stage::open(state, waiting)), project.folder)),
                       project.header.run + ", is no longer kept"));
}

TEST(Stages, ATreePastTheDepthLimitIsKeptAndCanBeDiscarded) {
  Project project;
  const auto nest = [](std::size_t depth) {
    return "mkdir -p " + replace_all(std::string(depth, 'd'), "d", "d/");
  };
  project.stage(nest(storage::Tree::max_depth + 1));
  EXPECT_TRUE(contains(error_of(project.review().finish()), "folders deep"));
  must(project.review().discard({}));
  EXPECT_TRUE(interrupted_stages({project.machine.host.state}).empty());
  project.run(nest(storage::Tree::max_depth - 1));
  EXPECT_EQ(storage::listing_of(project.folder).size(), storage::Tree::max_depth - 1);
}

TEST(Stages, ACommandMeansTheLatestRunInItsOwnFolder) {
  Project project;
  const std::string& state = project.machine.host.state;
  const std::string here = project.run("echo 1 >.envrc").stage().header().run;
  project.header.roots = {project.folder += "/../other"};
  must(make_folders(project.folder));
  project.header.roots = {project.folder = must(real_path(project.folder))};
  const std::string other = project.run("echo 1 >.envrc").stage().header().run;
  EXPECT_EQ(must(choose_stage(state, "", project.place.path() + "/project/sub", {Shelf::waiting})), here);
  EXPECT_EQ(must(choose_stage(state, "", "/", {Shelf::waiting})), other);
  EXPECT_TRUE(contains(error_of(choose_stage(state, "2026", "/", {})), "give more of it"));
}

TEST(Stages, ADiffCannotHideAnything) {
  Project project;
  const Review review =
      project.run(R"sh(mkdir .vscode; printf 'evil\0\033[2K\rfine\n' >"$(printf '.vscode/a\nb')")sh");
  const std::string shown =
      change_as_line(review.stage(), 1) + "|" + must(change_as_patch(review.stage(), 1));
  EXPECT_TRUE(contains(shown, "+evil"));
  EXPECT_EQ(shown.find_first_of(std::string("\0\033\r", 3)), std::string::npos);
  EXPECT_FALSE(contains(shown, "a\nb"));
}

}  // namespace
}  // namespace cofferdam::workspace
