// A kill before each system call that changes a file, in each operation that must survive one.

#include <algorithm>

#include "snapshot/home.hpp"
#include "snapshot/snapshot.hpp"
#include "workspace/project.hpp"

namespace cofferdam::workspace {
namespace {

constexpr const char* tree_before_crash =
    R"(mkdir -p gone .git/refs; echo old >edit; echo old >gone/f; echo old >swap
  echo old >.git/index; echo old >.git/refs/main)";
constexpr const char* run_before_crash =
    R"(echo new >edit; rm -r gone swap; mkdir -m 750 swap; echo new >swap/f
  echo new >.git/index; echo new >.git/refs/main)";

class Crash : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const Project direct;
    direct.host(tree_before_crash);
    before = storage::listing_of(direct.folder);
    direct.host(run_before_crash);
    after = storage::listing_of(direct.folder);
  }

  /// `check` gets the project after each kill of `work`.
  void at_each_step(const std::function<void(Project&)>& prepare, const std::function<void(Project&)>& work,
                    const std::function<void(Project&)>& check) const {
    for (int step = 0; !HasFailure(); ++step) {
      SCOPED_TRACE(step);
      Project project(GetParam());
      project.host(tree_before_crash);
      prepare(project);
      if (!kill_at_step(step, [&] { work(project); })) {
        EXPECT_GT(step, 20);
        return;
      }
      // No file is ever half written, or missing where both versions have one.
      for (const char* name : {"edit", ".git/index", ".git/refs/main"}) {
        EXPECT_TRUE(project.read(name) == "old\n" || project.read(name) == "new\n") << name;
      }
      check(project);
    }
  }

  storage::TreeListing before;
  storage::TreeListing after;
};
INSTANTIATE_TEST_SUITE_P(By, Crash, testing::Values("/tmp", "/dev/shm"),
                         [](const auto& place) { return place.index == 0 ? "renaming" : "copying"; });

void stage_the_run(Project& project) {
  project.stage(run_before_crash);
}

void finish_the_run(Project& project) {
  must(project.review().finish());
}

TEST_P(Crash, AnApplyCanBeFinishedAndThenUndone) {
  at_each_step(stage_the_run, finish_the_run, [&](Project& project) {
    if (interrupted_stages({project.machine.host.state}).empty()) {
      EXPECT_EQ(storage::listing_of(project.folder), after);
    }
    EXPECT_TRUE(must(project.review().finish()).stuck.empty());
    EXPECT_EQ(storage::listing_of(project.folder), after);
    must(project.review().undo());
    EXPECT_EQ(storage::listing_of(project.folder), before);
  });
}

TEST_P(Crash, AnApplyCanBeUndoneInstead) {
  at_each_step(stage_the_run, finish_the_run, [&](Project& project) {
    must(project.review().undo());
    EXPECT_EQ(storage::listing_of(project.folder), before);
  });
}

TEST_P(Crash, AnEditMadeAfterTheCrashIsKeptAndGitStaysWhole) {
  at_each_step(stage_the_run, finish_the_run, [&](Project& project) {
    const std::string ref = project.read(".git/refs/main");
    project.host("echo mine >mine; cp mine edit; echo mine >>.git/refs/main");
    must(project.review().finish());
    EXPECT_EQ(project.read("edit"), "mine\n");
    EXPECT_EQ(project.read(".git/refs/main"), ref + "mine\n");
    EXPECT_EQ(project.read(".git/index"), ref);
  });
}

TEST_P(Crash, AnUndoCanBeFinishedAndThenRedone) {
  at_each_step([](Project& project) { project.run(run_before_crash); },
               [](Project& project) { must(project.review().undo()); },
               [&](Project& project) {
                 must(project.review().undo());
                 EXPECT_EQ(storage::listing_of(project.folder), before);
                 must(project.review().apply({}));
                 EXPECT_EQ(storage::listing_of(project.folder), after);
               });
}

TEST(CrashOfASave, LeavesOnlyWholeSnapshotsAndNoStrayBlocks) {
  const storage::SandboxName name = must(storage::SandboxName::parse("work"));
  for (int step = 0; !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const Scratch scratch;
    const storage::Account account{scratch.host.state};
    const snapshot::Snapshots snapshots(account, {.threads = 1});
    const std::string home =
        must(snapshot::KeptHome::open(account, name, snapshot::KeptHome::IfMissing::create)).path();
    must(write_file(home + "/a", "first"));
    const storage::TreeListing first = storage::listing_of(home);
    must(snapshots.save(name, now() - std::chrono::seconds(1)));
    must(write_file(home + "/b", std::string(std::size_t{1} << 20, 'b')));
    const storage::TreeListing second = storage::listing_of(home);
    if (!kill_at_step(step, [&] { must(snapshots.save(name)); })) {
      EXPECT_GT(step, 15);
      return;
    }
    EXPECT_EQ(storage::listing_of(home), second);
    const std::vector<snapshot::Snapshot> listed = must(snapshots.list());
    for (std::size_t at = 0; at < listed.size(); ++at) {
      must(snapshots.restore(listed[at], scratch.path(listed[at].id)));
      EXPECT_TRUE(storage::listing_of(scratch.path(listed[at].id)) == (at == 0 ? first : second));
    }
    EXPECT_EQ(must(list_folder(account.folder("snapshots") + "/blocks")).size(), listed.size() == 1 ? 2 : 4);
    must(snapshots.restore(must(snapshots.save(name)), scratch.path("again")));
    EXPECT_TRUE(storage::listing_of(scratch.path("again")) == second);
  }
}

}  // namespace
}  // namespace cofferdam::workspace
