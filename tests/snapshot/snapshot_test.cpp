#include "snapshot/snapshot.hpp"

#include <fcntl.h>

#include "ledger/store/ledger.hpp"
#include "snapshot/sandbox_home.hpp"
#include "snapshot/store/manifest.hpp"
#include "snapshot/store/unpacker.hpp"

namespace cofferdam::snapshot {
namespace {

class Snapshotting : public SandboxHome {
 protected:
  [[nodiscard]] std::string blocks() const { return account.folder("snapshots") + "/blocks"; }
  [[nodiscard]] std::size_t block_count() const {
    return list_folder(blocks()).value_or(std::vector<FolderEntry>()).size();
  }
};

TEST(SandboxNames, CannotLeaveTheirFolder) {
  for (const char* text : {"", "..", "a/b", ".a", "-a", "a b", "ä"})
    EXPECT_FALSE(storage::SandboxName::parse(text)) << text;
  EXPECT_TRUE(storage::SandboxName::parse(std::string(storage::SandboxName::max_length, 'a')));
  EXPECT_FALSE(storage::SandboxName::parse(std::string(storage::SandboxName::max_length + 1, 'a')));
  EXPECT_EQ(storage::SandboxName::after(".my project").text(), "my-project");
}

TEST_F(Snapshotting, RestoresAndTravelsExactly) {
  run(R"sh(mkdir -p d/empty; seq 1000000 >large; echo x >"$(printf 'odd\377\n"')"; touch -d @-5.5 old; ln -s /etc link
    echo s >d/f; ln d/f twin; truncate -s 5M holes; chmod 0 d/f; chmod 500 d)sh");
  const Snapshot saved = must(snapshots.save(name));
  must(snapshots.restore(saved, scratch.path("restored")));
  EXPECT_TRUE(storage::listing_of(scratch.path("restored")) == storage::listing_of(home()));

  must(snapshots.export_to(saved, must(open_file(scratch.path("a.tar.zst"), O_WRONLY | O_CREAT)).get()));
  const Snapshots theirs({account.state, "other"});
  const Snapshot imported =
      must(theirs.import_from(must(open_file(scratch.path("a.tar.zst"), O_RDONLY)).get()));
  EXPECT_EQ(imported.id, saved.id);
  EXPECT_TRUE(imported.imported);
}

TEST_F(Snapshotting, KeepsNoSetuidBitOrFifoAndFollowsNoLink) {
  scratch.write("outside/f", "private");
  run("touch s; chmod 6755 s; mkfifo pipe; ln -s " + scratch.path("outside") + " soft");
  must(snapshots.restore(must(snapshots.save(name)), scratch.path("restored")));
  EXPECT_EQ(storage::listing_of(scratch.path("restored")),
            storage::TreeListing({{"s", "file 755 "}, {"soft", "link 777 " + scratch.path("outside")}}));
  run("ln " + scratch.path("outside/f") + " hard");
  EXPECT_TRUE(contains(error_of(snapshots.save(name)), "hard link to a file outside"));
}

TEST_F(Snapshotting, HoldsAFileThatLies256FoldersDeepAndNoDeeperFolder) {
  std::string deepest;
  for (int depth = 0; depth < 256; ++depth) deepest += "d/";
  run(fmt::format("mkdir -p {0}; echo kept >{0}f", deepest));
  must(snapshots.restore(must(snapshots.save(name)), scratch.path("restored")));
  EXPECT_EQ(must(read_file(scratch.path("restored/" + deepest + "f"))), "kept\n");

  run("mkdir " + deepest + "d");
  EXPECT_TRUE(contains(error_of(snapshots.save(name)), "more than 256 folders deep"));
  Unpacker unpacker = must(Unpacker::into(scratch.path("unpacked")));
  for (const Entry& entry : {Entry{deepest + "d", {.type = storage::NodeType::folder}},
                             Entry{deepest + "d/f", {.type = storage::NodeType::file}}}) {
    EXPECT_TRUE(contains(error_of(unpacker.begin(entry)), "more than 256 folders deep"));
  }
}

TEST_F(Snapshotting, IsNeitherSavedNorImportedWithTooManyEntries) {
  run("mkdir d; touch d/f; ln -s d link");
  const auto holding = [&](std::size_t entries) { return Snapshots(account, {.max_entries = entries}); };
  EXPECT_TRUE(contains(error_of(holding(2).save(name)), "more than 2 files"));
  EXPECT_EQ(block_count(), 0);

  const std::string archive = scratch.path("a.tar.zst");
  must(snapshots.export_to(must(holding(3).save(name)), must(open_file(archive, O_WRONLY | O_CREAT)).get()));
  EXPECT_TRUE(contains(error_of(holding(2).import_from(must(open_file(archive, O_RDONLY)).get())),
                       "more than 2 files"));
  must(holding(3).import_from(must(open_file(archive, O_RDONLY)).get()));
}

TEST_F(Snapshotting, StoresOnlyWhatChanged) {
  run("for n in $(seq 40); do seq $n 30000 >f$n; done");
  const Snapshot first = must(snapshots.save(name));
  const std::size_t count = block_count();
  ASSERT_GT(count, 4);
  EXPECT_EQ(must(snapshots.save(name)).id, first.id);
  EXPECT_EQ(block_count(), count);
  run("cp -p f7 ../was; printf X | dd of=f7 conv=notrunc; touch -r ../was f7");
  EXPECT_NE(must(snapshots.save(name)).id, first.id);
  EXPECT_EQ(block_count(), count + 2);
  must(snapshots.remove(first.id));
  EXPECT_EQ(block_count(), count);
  must(snapshots.remove("work"));
  EXPECT_EQ(block_count(), 0);
}

TEST_F(Snapshotting, ExpiresThirtyDaysAfterItsLastUse) {
  using std::chrono::days;
  run("echo 1 >f");
  const Time start = now();
  const Snapshot saved = must(snapshots.save(name, start));
  must(snapshots.restore(saved, scratch.path("restored"), start + days(29)));
  EXPECT_TRUE(snapshots.find(saved.id, start + days(59) - Millis(1)));
  EXPECT_TRUE(contains(error_of(snapshots.find(saved.id, start + days(59))), "expired"));
  EXPECT_EQ(block_count(), 0);
  must(Snapshots(account, {.lifetime = Millis(0)}).save(name, start));
  EXPECT_TRUE(snapshots.find("work", start + days(9000)));
}

TEST_F(Snapshotting, IsOutOfAnotherOwnersReach) {
  run("echo 1 >f");
  const Snapshot saved = must(snapshots.save(name));
  for (const char* owner : {"other", "local", "../local"}) {
    const Snapshots theirs({account.state, owner});
    EXPECT_EQ(theirs.find(saved.id).error().code, ENOENT);
    EXPECT_FALSE(theirs.find("work"));
    EXPECT_FALSE(theirs.remove(saved.id));
    EXPECT_FALSE(theirs.save(name));
    EXPECT_FALSE(theirs.restore(saved, scratch.path("stolen")));
  }
  EXPECT_TRUE(snapshots.find(saved.id));
}

TEST_F(Snapshotting, WaitsForNoRun) {
  const KeptHome in_use = open();
  EXPECT_TRUE(contains(error_of(snapshots.save(name)), "in use"));
  EXPECT_TRUE(contains(error_of(remove_kept_home(account, name)), "in use"));
}

TEST_F(Snapshotting, RefusesACredentialUnlessItIsAccepted) {
  // It lies across the cut between two blocks.
  run(fmt::format("(yes | head -c {}; echo {}) >log", max_block - 10, made_up_token()));
  const std::string refusal = error_of(snapshots.save(name));
  ASSERT_TRUE(contains(refusal, "~/log: github-token "));
  EXPECT_FALSE(contains(refusal, made_up_token()));
  EXPECT_EQ(block_count(), 0);

  const std::size_t start = refusal.find("github-token ") + 13;
  const std::string fingerprint = refusal.substr(start, refusal.find('\n', start) - start);
  EXPECT_EQ(must(Snapshots(account, {.accept = {fingerprint}}).save(name)).exposed.size(), 1);
  const auto stored = must(must(ledger::Ledger::open(account.state)).read({.kind = "secret.stored"}));
  EXPECT_EQ(stored.at(0).fields()["fingerprint"].text(), fingerprint);
  EXPECT_FALSE(snapshots.save(name)) << "an unchanged block must keep its findings";
}

TEST_F(Snapshotting, RefusesACredentialInWithheldMemory) {
  run("echo " + made_up_token() + " >CLAUDE.md", {"web"});
  EXPECT_TRUE(contains(error_of(snapshots.save(name)), "CLAUDE.md"));
}

TEST_F(Snapshotting, ADamagedOneIsRefusedAndChangesNothing) {
  run("seq 1000 >f");
  const Snapshot saved = must(snapshots.save(name));
  for (const FolderEntry& block : must(list_folder(blocks()))) {
    const std::string path = blocks() + "/" + block.name;
    const std::string sound = must(read_file(path));
    std::string flipped = sound;
    flipped[flipped.size() / 2] ^= 1;
    Compressor compressor;
    for (const std::string& bad :
         {flipped, sound.substr(0, 20), std::string(must(compressor.compress("other")))}) {
      must(write_file(path, bad, 0600, Durability::cached));
      const storage::TreeListing before = storage::listing_of(home());
      EXPECT_TRUE(contains(error_of(open().restore(snapshots, saved, {})), "damaged"));
      EXPECT_EQ(storage::listing_of(home()), before);
    }
    EXPECT_EQ(must(snapshots.save(name)).id, saved.id) << "saving again mends it";
    must(snapshots.restore(saved, scratch.path(block.name)));
  }
}

TEST_F(Snapshotting, ADamagedRecordCanBeDeleted) {
  run("echo 1 >f");
  const Snapshot saved = must(snapshots.save(name));
  must(write_file(fmt::format("{}/records/{}.json", account.folder("snapshots"), saved.id), "{"));
  EXPECT_TRUE(contains(error_of(snapshots.list()), "snapshot delete " + saved.id));
  must(snapshots.remove(saved.id));
  EXPECT_TRUE(must(snapshots.list()).empty());
}

TEST(Manifests, OneOfManyShortEntriesIsRead) {
  Manifest manifest{.name = "work", .memory = Json::array()};
  for (int count = 0; count < 150'000; ++count)
    manifest.entries.push_back({std::to_string(count), {.type = storage::NodeType::file, .mode = 0644}});
  EXPECT_EQ(must(Manifest::parse(manifest.text())).entries.back().path, "149999");
}

}  // namespace
}  // namespace cofferdam::snapshot
