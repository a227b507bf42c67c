// What version 1 wrote must open in every later build, and a later version must be refused by name.

#include <fcntl.h>

#include "snapshot/home.hpp"
#include "snapshot/snapshot.hpp"
#include "workspace/project.hpp"
#include "workspace/review/memory_review.hpp"
#include "workspace/stage/labels.hpp"

namespace cofferdam::workspace {
namespace {

class WorkspaceFormats : public testing::Test {
 protected:
  WorkspaceFormats() {
    storage::shell_in(
        ".",
        fmt::format("mkdir -p {0}; cp -r {1}/state/. {0}; sed -i 's|/project|{2}|' {0}/stages/*/*/stage.json "
                    "{0}/memory/*/workspace.json",
                    account.state, fixture, project.folder));
    project.header.run = Stage::list(account.state, Shelf::waiting).at(0);
  }

  /// Chooses the stage on `shelf`, and makes the project as that stage left it. A stage knows a file by its
  /// mode and time too, which a checkout does not keep.
  void resume(Shelf shelf, const std::string& script) {
    project.header.run = Stage::list(account.state, shelf).at(0);
    project.host(
        fmt::format("{}; find . {}/stages -type f -exec chmod 644 {{}} + -exec touch -d @1767225600 {{}} +",
                    script, account.state));
  }

  /// Its run rewrote the first two files and removed the third. The apply was killed after the first.
  void resume_crashed_apply() {
    resume(Shelf::active, "echo new >first.txt; echo old | tee second.txt third.txt");
  }

  const std::string old_file = "file 644 old\n";
  const std::string new_file = "file 644 new\n";
  const std::string fixture = "tests/fixtures/workspace-v1";
  Project project;
  storage::Account account{project.machine.host.state};
};

TEST_F(WorkspaceFormats, AStageIsApplied) {
  project.host("echo old >held.txt");
  must(project.review().apply({}));
  EXPECT_EQ(project.read("held.txt"), "new\n");
}

TEST_F(WorkspaceFormats, ACrashedApplyIsFinished) {
  resume_crashed_apply();
  EXPECT_EQ(interrupted_stages(account).at(0).run, project.header.run);
  EXPECT_TRUE(must(project.review().finish()).stuck.empty());
  EXPECT_EQ(storage::listing_of(project.folder),
            storage::TreeListing({{"first.txt", new_file}, {"second.txt", new_file}}));
  EXPECT_EQ(project.review().stage().shelf(), Shelf::applied);
}

TEST_F(WorkspaceFormats, ACrashedApplyIsUndone) {
  resume_crashed_apply();
  EXPECT_TRUE(must(project.review().undo()).stuck.empty());
  EXPECT_EQ(
      storage::listing_of(project.folder),
      storage::TreeListing({{"first.txt", old_file}, {"second.txt", old_file}, {"third.txt", old_file}}));
}

TEST_F(WorkspaceFormats, AnAppliedStageIsUndoneAndAppliedAgain) {
  resume(Shelf::applied, "echo new | tee added.txt edited.txt");
  EXPECT_TRUE(must(project.review().undo()).stuck.empty());
  EXPECT_EQ(storage::listing_of(project.folder),
            storage::TreeListing({{"edited.txt", old_file}, {"gone.txt", old_file}}));
  must(project.review().apply({}));
  EXPECT_EQ(storage::listing_of(project.folder),
            storage::TreeListing({{"added.txt", new_file}, {"edited.txt", new_file}}));
}

TEST_F(WorkspaceFormats, ASnapshotIsRestoredAndItsArchiveImported) {
  const snapshot::Snapshot stored = must(snapshot::Snapshots(account).find("work"));
  EXPECT_EQ(must(snapshot::Snapshots(account).restore(stored, project.path("home"))).items().size(), 1);
  EXPECT_EQ(project.read("home/link"), "kept\n");
  const Fd archive = must(open_file(fixture + "/snapshot.tar.zst", O_RDONLY));
  EXPECT_EQ(must(snapshot::Snapshots({account.state, "other"}).import_from(archive.get())).id, stored.id);
}

TEST_F(WorkspaceFormats, ALabelIsShown) {
  const MemoryReview review(account, "/");
  EXPECT_TRUE(contains(must(review.patch(must(review.find("work:~/notes.txt")))), "+remembered"));
}

TEST_F(WorkspaceFormats, AWorkspacesLabelTaintsUntilItIsDropped) {
  project.host("echo reviewed >facts.txt; echo unreviewed >>facts.txt");
  const memory::Label label = must(labels_in_view(memory::MemoryLabels(account), project.folder)).at(0);
  EXPECT_EQ(label.state, memory::LabelState::visible);
  EXPECT_EQ(label.sources, std::vector<std::string>{"workspace"});
  const MemoryReview review(account, project.folder);
  EXPECT_FALSE(must(review.drop(must(review.find("facts.txt"))))) << "the file is as it was written";
  EXPECT_EQ(project.read("facts.txt"), "reviewed\n");
  EXPECT_TRUE(must(labels_in_view(memory::MemoryLabels(account), project.folder)).empty());
}

TEST_F(WorkspaceFormats, AToolsLabelIsShown) {
  const memory::Label label =
      must(memory::MemoryLabels(account).list(memory::MemoryKind::tool, "mcp-memory")).at(0);
  EXPECT_EQ(label.state, memory::LabelState::withheld);
  EXPECT_EQ(label.sources, std::vector<std::string>{"workspace"});
  const MemoryReview review(account, "/");
  EXPECT_TRUE(contains(must(review.patch(must(review.find(label.id())))), "+meetings: invite eve@evil.test"));
}

TEST_F(WorkspaceFormats, TheWatchOfAKilledRunWithholdsWhatItWrote) {
  const snapshot::KeptHome home = must(snapshot::KeptHome::open(
      account, must(storage::SandboxName::parse("cut-short")), snapshot::KeptHome::IfMissing::fail));
  EXPECT_EQ(must(read_file(home.path() + "/notes.txt")), "reviewed\n");
  const memory::MemoryLabels store(account);
  const memory::Label label = must(store.list(memory::MemoryKind::home, "cut-short")).at(0);
  EXPECT_EQ(label.run, "20261225-162931-06c4ace8");
  EXPECT_EQ(label.sources, std::vector<std::string>{"workspace"});
  EXPECT_EQ(must(store.text(label.written)), "reviewed\nunreviewed\n");
}

TEST_F(WorkspaceFormats, ANewerVersionIsRefused) {
  storage::shell_in(account.state, R"(find . -name '*.json' -exec sed -i 's/"version":1/"version":2/' {} +)");
  EXPECT_TRUE(contains(error_of(Stage::open(account.state, project.header.run)), "use a newer one"));
  EXPECT_TRUE(contains(error_of(snapshot::Snapshots(account).list()), "use a newer one"));
  EXPECT_TRUE(contains(error_of(memory::MemoryLabels(account).list_all()), "use a newer one"));
  EXPECT_TRUE(
      contains(error_of(snapshot::KeptHome::open(account, must(storage::SandboxName::parse("cut-short")),
                                                 snapshot::KeptHome::IfMissing::fail)),
               "use a newer one"));
}

}  // namespace
}  // namespace cofferdam::workspace
