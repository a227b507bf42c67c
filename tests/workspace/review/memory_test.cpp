#include "memory/memory.hpp"

#include <fcntl.h>

#include "base/text/text.hpp"
#include "snapshot/sandbox_home.hpp"
#include "workspace/project.hpp"
#include "workspace/review/memory_review.hpp"
#include "workspace/stage/labels.hpp"

namespace cofferdam::workspace {
namespace {

using Sources = std::vector<std::string>;

Sources numbered_sources(int count) {
  Sources sources;
  while (std::ssize(sources) < count) sources.push_back(fmt::format("source {}", sources.size()));
  return sources;
}

class WorkspaceMemory : public testing::Test {
 protected:
  WorkspaceMemory() {
    project.host("echo reviewed >CLAUDE.md");
    project.header.taint = {"web"};
  }
  [[nodiscard]] MemoryReview review() const { return {account, project.folder}; }
  [[nodiscard]] MemoryEntry only_entry() const {
    const std::vector<MemoryEntry> entries = must(review().list());
    EXPECT_EQ(entries.size(), 1);
    return entries.at(0);
  }
  [[nodiscard]] bool taints() const {
    return !must(labels_in_view(memory::MemoryLabels(account), project.folder)).empty();
  }

  Project project;
  storage::Account account{project.machine.host.state};
};

TEST_F(WorkspaceMemory, IsWithheldUntilItIsTrusted) {
  project.run("echo poison >>CLAUDE.md");
  EXPECT_EQ(project.read("CLAUDE.md"), "reviewed\n");
  EXPECT_FALSE(taints());
  EXPECT_EQ(only_entry().label.sources, Sources({"web"}));
  EXPECT_TRUE(contains(must(review().patch(only_entry())), " reviewed\n+poison\n"));
  must(review().trust(must(review().find("CLAUDE.md"))));
  EXPECT_EQ(project.read("CLAUDE.md"), "reviewed\npoison\n");
  EXPECT_FALSE(taints());
  EXPECT_TRUE(must(review().list()).empty());
}

TEST_F(WorkspaceMemory, AnUntaintedRunsWriteWaitsWithNoLabel) {
  project.header.taint.clear();
  EXPECT_EQ(waiting_paths(project.run("echo fine >>CLAUDE.md")).size(), 1);
  must(project.review().apply({}));
  EXPECT_TRUE(must(review().list()).empty());
}

TEST_F(WorkspaceMemory, ATaintOutlivesACrash) {
  project.header.taint.clear();
  project.stage("echo poison >>CLAUDE.md");
  must(must(Stage::open(account.state, project.header.run)).add_taint("mail"));
  EXPECT_EQ(only_entry().label.sources, Sources({"mail"}));
}

TEST_F(WorkspaceMemory, ALabelNamesTheFirstSixteenSourcesOfItsRun) {
  project.header.taint.clear();
  project.stage("echo poison >>CLAUDE.md");
  for (const std::string& source : numbered_sources(17))
    must(must(Stage::open(account.state, project.header.run)).add_taint(source));
  EXPECT_EQ(only_entry().label.sources, numbered_sources(16));
}

TEST_F(WorkspaceMemory, ApplyingKeepsTheLabelAndUndoingEndsIt) {
  project.run("echo poison >>CLAUDE.md");
  must(project.review().apply({}));
  EXPECT_TRUE(taints());
  must(project.review().undo());
  EXPECT_FALSE(taints());
  must(review().drop(only_entry()));
  EXPECT_TRUE(must(review().list()).empty());
}

TEST_F(WorkspaceMemory, ALabelOutlivesEditsAndRenames) {
  project.header.protection.memory.mode = memory::MemoryMode::taint;
  project.run("echo poison >>CLAUDE.md");
  project.header.taint = {"mail"};
  project.run("echo more >>CLAUDE.md");
  EXPECT_EQ(only_entry().label.sources, Sources({"web", "mail"}));

  project.host("mkdir docs; mv CLAUDE.md docs/notes; echo mine >>docs/notes; mv ../project ../renamed");
  project.folder = project.place.path() + "/renamed";
  EXPECT_TRUE(taints());
  EXPECT_EQ(only_entry().name(), project.path("docs/notes"));
  const std::optional<std::string> copy = must(review().drop(only_entry()));
  EXPECT_EQ(project.read("docs/notes"), "reviewed\n");
  EXPECT_EQ(must(read_file(copy.value())), "reviewed\npoison\nmore\nmine\n");
  EXPECT_FALSE(taints());
}

TEST_F(WorkspaceMemory, TheTargetOfALinkIsMemoryToo) {
  project.host("touch rules; ln -s rules AGENTS.md");
  project.run("echo poison >>AGENTS.md");
  EXPECT_EQ(only_entry().name(), project.path("rules"));
  EXPECT_EQ(project.read("rules"), "");
}

class HomeMemory : public snapshot::SandboxHome {
 protected:
  [[nodiscard]] MemoryReview review() const { return {account, "/"}; }
  [[nodiscard]] std::string labelled() const {
    std::vector<std::string> items;
    for (const MemoryEntry& entry : must(review().list())) items.push_back(entry.label.item);
    std::sort(items.begin(), items.end());
    return join(items, " ");
  }
};

TEST_F(HomeMemory, LaterRunsSeeTheReviewedVersion) {
  run("mkdir -p .claude/projects/p/memory src; echo reviewed >.claude/CLAUDE.md; echo kept >AGENTS.md");
  EXPECT_EQ(labelled(), "");
  crash(
      "echo poison | tee -a .claude/CLAUDE.md .claude/projects/p/memory/m src/CLAUDE.md "
      ".claude/projects/p/chat; rm AGENTS.md",
      {"web"});
  EXPECT_EQ(labelled(), ".claude/CLAUDE.md .claude/projects/p/memory/m AGENTS.md src/CLAUDE.md");
  EXPECT_EQ(read(".claude/CLAUDE.md") + read("AGENTS.md") + read("src/CLAUDE.md"),
            "reviewed\nkept\n(absent)");
  EXPECT_EQ(read(".claude/projects/p/chat"), "poison\n");
  EXPECT_TRUE(must(open().labels_in_view()).empty());
  must(review().trust(must(review().find("work:~/.claude/CLAUDE.md"))));
  EXPECT_EQ(read(".claude/CLAUDE.md"), "reviewed\npoison\n");
}

TEST_F(HomeMemory, CannotBeRedirectedOrHidden) {
  run("mkdir .claude .codex; echo reviewed | tee .claude/CLAUDE.md .codex/AGENTS.md target; ln -s target "
      "GEMINI.md");
  run("mv .claude x; ln -s x .claude; echo poison | tee x/CLAUDE.md target; rm -r .codex; touch .codex\n"
      "mkdir .gemini; echo poison >.gemini/GEMINI.md; chmod 100 .gemini",
      {"web"});
  EXPECT_EQ(
      read(".claude/CLAUDE.md") + read(".codex/AGENTS.md") + read("GEMINI.md") + read(".gemini/GEMINI.md"),
      "reviewed\nreviewed\nreviewed\n(absent)");
}

TEST_F(HomeMemory, ALabelNamesTheFirstSixteenSourcesOfOneRunOrOfMany) {
  run("echo poison >CLAUDE.md", numbered_sources(17));
  for (const std::string& source : numbered_sources(17)) run("echo poison >AGENTS.md", {source});
  for (const char* file : {"work:~/CLAUDE.md", "work:~/AGENTS.md"})
    EXPECT_EQ(must(review().find(file)).label.sources, numbered_sources(16)) << file;
}

TEST_F(HomeMemory, ALabelTravelsInSnapshots) {
  memory = {memory::MemoryMode::taint, {"~/notes/*.txt"}};
  run("mkdir notes; echo reviewed >notes/a.txt");
  run("echo poison >notes/a.txt", {"web"});
  const snapshot::Snapshot saved = must(snapshots.save(name));
  must(snapshot::remove_kept_home(account, name));
  EXPECT_EQ(labelled(), "");

  snapshot::KeptHome once = must(snapshot::KeptHome::for_one_run(account, "run"));
  must(once.restore(snapshots, saved, memory));
  EXPECT_EQ(must(once.labels_in_view()).at(0).sources, Sources({"web"}));
  name = must(storage::SandboxName::parse("copy"));
  must(open().restore(snapshots, saved, memory));
  must(review().drop(must(review().find("copy:~/notes/a.txt"))));
  EXPECT_EQ(read("notes/a.txt"), "reviewed\n");
}

TEST_F(HomeMemory, AllOfAnImportedSnapshotsMemoryIsUntrusted) {
  run("echo theirs >CLAUDE.md");
  snapshot::Snapshot saved = must(snapshots.save(name));
  saved.imported = true;
  must(open().restore(snapshots, saved, memory));
  EXPECT_EQ(must(open().labels_in_view()).size(), 1);
}

TEST_F(HomeMemory, AnExposureOutlivesTheText) {
  run("echo " + snapshot::made_up_token() + " >CLAUDE.md", {"web"});
  must(review().drop(must(review().list()).at(0)));
  EXPECT_EQ(must(review().exposures()).at(0).name, "work:~/CLAUDE.md");
  EXPECT_TRUE(must(list_folder(account.folder("memory") + "/texts")).empty());
}

TEST_F(HomeMemory, AFilePastTheLimitIsWithheldAllTheSame) {
  run(fmt::format("truncate -s {} CLAUDE.md", memory::MemoryLabels::max_text + 1), {"web"});
  EXPECT_EQ(labelled() + read("CLAUDE.md"), "CLAUDE.md(absent)");
}

TEST_F(HomeMemory, AToolsItemIsTrustedOrHiddenForGood) {
  const memory::MemoryLabels store(account);
  for (const std::string item : {"a", "b"}) {
    memory::Label label{.kind = memory::MemoryKind::tool, .scope = "graph", .item = item, .sources = {"web"}};
    label.written = must(store.keep_text("fact " + item));
    must(store.put({label}));
  }
  EXPECT_TRUE(contains(must(review().patch(must(review().find("graph:a")))), "+fact a"));
  must(review().trust(must(review().find("graph:a"))));
  must(review().drop(must(review().find("graph:b"))));
  const std::vector<memory::Label> left = must(store.list(memory::MemoryKind::tool, "graph"));
  ASSERT_EQ(left.size(), 1);
  EXPECT_EQ(left[0].state, memory::LabelState::dropped);
  EXPECT_TRUE(must(memory::MemoryLabels({account.state, "other"}).list_all()).empty());
}

}  // namespace
}  // namespace cofferdam::workspace
