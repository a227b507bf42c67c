// What version 1 wrote must open in every later build, and a later version must be refused by name.

#include <fcntl.h>

#include "workspace/memory_review.hpp"
#include "workspace/project.hpp"
#include "workspace/snapshot.hpp"

namespace cofferdam::workspace {
namespace {

class WorkspaceFormats : public testing::Test {
 protected:
  WorkspaceFormats() {
    shell_in(
        ".",
        fmt::format("mkdir -p {0}; cp -r {1}/state/. {0}; sed -i 's|/project|{2}|' {0}/stages/*/*/stage.json",
                    account.state, fixture, project.folder));
    project.header.run = Stage::list(account.state, Shelf::waiting).at(0);
  }

  const std::string fixture = "tests/fixtures/workspace-v1";
  Project project;
  Account account{project.machine.host.state};
};

TEST_F(WorkspaceFormats, AStageIsApplied) {
  project.host("echo old >held.txt");
  must(project.review().apply({}));
  EXPECT_EQ(project.read("held.txt"), "new\n");
}

TEST_F(WorkspaceFormats, ASnapshotIsRestoredAndItsArchiveImported) {
  const Snapshot stored = must(Snapshots(account).find("work"));
  EXPECT_EQ(must(Snapshots(account).restore(stored, project.path("home"))).items().size(), 1);
  EXPECT_EQ(project.read("home/link"), "kept\n");
  const Fd archive = must(open_file(fixture + "/snapshot.tar.zst", O_RDONLY));
  EXPECT_EQ(must(Snapshots({account.state, "other"}).import_from(archive.get())).id, stored.id);
}

TEST_F(WorkspaceFormats, ALabelIsShown) {
  const MemoryReview review(account, "/");
  EXPECT_TRUE(contains(must(review.patch(must(review.find("work:~/notes.txt")))), "+remembered"));
}

TEST_F(WorkspaceFormats, ANewerVersionIsRefused) {
  shell_in(account.state, R"(find . -name '*.json' -exec sed -i 's/"version":1/"version":2/' {} +)");
  EXPECT_TRUE(contains(error_of(Stage::open(account.state, project.header.run)), "use a newer one"));
  EXPECT_TRUE(contains(error_of(Snapshots(account).list()), "use a newer one"));
  EXPECT_TRUE(contains(error_of(MemoryLabels(account).list_all()), "use a newer one"));
}

}  // namespace
}  // namespace cofferdam::workspace
