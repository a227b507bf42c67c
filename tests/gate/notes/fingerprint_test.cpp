#include "gate/notes/fingerprint.hpp"

#include <filesystem>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "gate/notes/alert_proof.hpp"
#include "gate/notes/note.hpp"
#include "gate/notes/programs.hpp"
#include "support/testing.hpp"

namespace cofferdam::gate {
namespace {

Setup setup_with(std::string_view config, const char* label = "") {
  Setup setup = Setup::of_this_machine(label);
  setup.add_config(json(config), {}, "/");
  return setup;
}

TEST(SetupFingerprint, FollowsFromItsComponentsInAnyOrder) {
  const gate::Setup setup = setup_with(R"({"a": 1, "b": 2})");
  EXPECT_EQ(setup.fingerprint(), setup_with(R"({"b": 2, "a": 1})").fingerprint());
  EXPECT_EQ(setup.fingerprint(), gate::Setup(setup.components()).fingerprint());
}

TEST(SetupFingerprint, FollowsTheProgramsContentAndNotTheirTimes) {
  const Scratch scratch;
  const std::string root = scratch.host.home + "/root";
  const auto changes_by = [&](const std::string& path, const std::string& content) {
    gate::Setup before;
    gate::Setup after;
    add_programs(before, {root + "/opt/tool"}, scratch.host.state, root);
    must(make_folders(parent_path(root + path)));
    must(write_file(root + path, content));
    add_programs(after, {root + "/opt/tool"}, scratch.host.state, root);
    return replace_all(join(after.changes_since(before), "; "), root, "");
  };
  EXPECT_EQ(changes_by("/usr/local/bin/a", "one"), "programs /usr/local changed");
  EXPECT_EQ(changes_by("/usr/local/bin/a", "one"), "");
  EXPECT_EQ(changes_by("/usr/local/bin/a", "two"), "programs /usr/local changed");
  EXPECT_EQ(changes_by("/usr/local/lib/python3.11/dist-packages/x-2.dist-info/RECORD", ""),
            "programs /usr/local changed");
  EXPECT_EQ(changes_by("/usr/local/lib/python3.11/dist-packages/__pycache__/x.pyc", ""), "");
  EXPECT_EQ(changes_by("/usr/bin/b", "one"), "programs /usr changed");
  EXPECT_EQ(changes_by("/var/lib/dpkg/status", "Version: 2"), "programs /usr changed");
  EXPECT_EQ(changes_by("/opt/tool/bin/c", std::string(2 << 20, 'a')), "programs /opt/tool changed");
  EXPECT_EQ(changes_by("/opt/tool/bin/c", std::string(2 << 20, 'b')), "programs /opt/tool changed");
}

TEST(SetupFingerprint, SaysWhatChanged) {
  const gate::Setup old = setup_with(R"({"route": 1, "env": 1})", "image 1");
  const gate::Setup fresh = setup_with(R"({"route": 2, "alert": 1})", "image 2");
  EXPECT_NE(old.fingerprint(), fresh.fingerprint());
  EXPECT_EQ(join(fresh.changes_since(old), "; "),
            "config alert added; config route changed; label: image 1 -> image 2; config env removed");
  for (const char* fact : {"kernel", "version"}) {
    const gate::Setup other = gate::Setup::from_json(old.to_json().set(fact, "other"));
    EXPECT_NE(other.fingerprint(), old.fingerprint());
    EXPECT_TRUE(old.changes_since(other).at(0).starts_with(fact));
  }
}

TEST(SetupFingerprint, GoingBackIsAChangeButNotNew) {
  const Scratch scratch;
  const gate::Setup first = setup_with(R"({"a": 1})");
  const gate::Setup second = setup_with(R"({"a": 2})");
  must(remember_setup(scratch.host.state, "here", first));
  EXPECT_TRUE(must(compare_setup(scratch.host.state, "here", second)).is_new);
  must(remember_setup(scratch.host.state, "here", second));
  const SetupChange back = must(compare_setup(scratch.host.state, "here", first));
  EXPECT_FALSE(back.is_new);
  EXPECT_EQ(back.changes.size(), 1U);
}

TEST(AlertProof, IsRepeatedOnlyWhenNewOldOrForgotten) {
  const Scratch scratch;
  int tests = 0;
  alerts::Dispatcher dispatcher(scratch.host, [&](const alerts::Alert&, const events::Entry& entry) {
    if (entry.kind() == "alert.raised") ++tests;
  });
  AlertProofTerms terms{
      .state = scratch.host.state,
      .term = {"first", std::chrono::days(1)},
      .contacts = {{.name = "a", .medium = alerts::Medium::command, .command = {"/bin/cat"}}}};
  const auto tests_after = [&](Time time) {
    Report report;
    must(prove_alerts(terms, dispatcher, time, report));
    EXPECT_EQ(report.probes.at(0).result, Outcome::pass) << report.probes[0].evidence;
    return tests;
  };
  EXPECT_EQ(tests_after(now()), 1);
  EXPECT_EQ(tests_after(now() + std::chrono::hours(23)), 1);
  EXPECT_EQ(tests_after(now() + std::chrono::hours(24)), 2);
  EXPECT_EQ(tests_after(now() - std::chrono::hours(2)), 3);
  terms.term.fingerprint = "second";
  EXPECT_EQ(tests_after(now()), 4);
  must(forget_alert_proof(terms.state, terms.term.fingerprint));
  EXPECT_EQ(tests_after(now()), 5);
  terms.term.not_before = now() + Millis(1);
  EXPECT_EQ(tests_after(now()), 6);
}

/// A state folder in which two setups passed in the place "/project", and the later one proved its alerts.
class GateNotesOfVersionOne : public testing::Test {
 protected:
  GateNotesOfVersionOne() {
    must(make_folders(state));
    std::filesystem::copy("tests/fixtures/gate-v1", state, std::filesystem::copy_options::recursive);
  }

  static gate::Setup routing_to(const char* host) {
    gate::Setup setup = gate::Setup::from_json(json(R"({"kernel": "6.1.0 x86_64 #1", "version": "0.1.0"})"));
    setup.add_config(Json::object({{"route", Json::array({Json::object({{"host", host}})})}}), {}, "/");
    setup.set("mount /data", "read-only from /srv");
    return setup;
  }

  void make_newer(std::string_view topic, std::string_view subject) const {
    const std::string path = GateNote(state, topic, subject).path();
    scratch.write(path, replace_all(must(read_file(path)), "\"version\": 1", "\"version\": 2"));
  }

  Scratch scratch;
  std::string state = scratch.host.state;
};

TEST_F(GateNotesOfVersionOne, TheSetupsThatPassedAreRecognised) {
  const SetupChange same = must(compare_setup(state, "/project", routing_to("later.test")));
  EXPECT_FALSE(same.is_new);
  EXPECT_EQ(same.previous, same.fingerprint);
  const SetupChange back = must(compare_setup(state, "/project", routing_to("earlier.test")));
  EXPECT_FALSE(back.is_new);
  EXPECT_EQ(join(back.changes, "; "), "config route changed");
  EXPECT_TRUE(must(compare_setup(state, "/project", routing_to("other.test"))).is_new);

  make_newer("setup", "/project");
  EXPECT_TRUE(
      contains(error_of(compare_setup(state, "/project", routing_to("later.test"))), "newer Cofferdam"));
}

TEST_F(GateNotesOfVersionOne, AProofSparesAnotherTestAlert) {
  const alerts::Alert proving = must(alerts::Queue(state).list()).at(0);
  alerts::Dispatcher dispatcher(
      scratch.host, [](const alerts::Alert&, const events::Entry& entry) { ADD_FAILURE() << entry.kind(); });
  const AlertProofTerms terms{.state = state,
                              .term = {routing_to("later.test").fingerprint(), std::chrono::days(1)},
                              .contacts = {proving.deliveries.at(0).contact}};
  Report report;
  must(prove_alerts(terms, dispatcher, proving.time, report));
  EXPECT_EQ(report.probes.at(0).result, Outcome::pass);
  EXPECT_TRUE(contains(report.probes.at(0).evidence, proving.id + " reached on-call"));

  make_newer("proof", terms.term.fingerprint);
  EXPECT_TRUE(contains(error_of(prove_alerts(terms, dispatcher, proving.time, report)), "newer Cofferdam"));
}

}  // namespace
}  // namespace cofferdam::gate
