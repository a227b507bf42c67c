#include "gate/credentials/reach.hpp"

#include "base/text/text.hpp"
#include "gate/credentials/answers.hpp"
#include "gate/notes/note.hpp"
#include "secrets/made_up_tokens.hpp"
#include "support/testing.hpp"

namespace cofferdam::gate {
namespace {

class ReachTest : public testing::Test {
 protected:
  using Kind = sandbox::MountKind;

  void mount(Kind kind, const std::string& target, const std::string& source = "",
             sandbox::Purpose purpose = sandbox::Purpose::configured) {
    spec.mounts.push_back({kind, purpose, target, source.empty() ? "" : scratch.path(source)});
  }

  Reach search() { return must(search_reach(spec, {})); }

  std::string places() {
    std::vector<std::string> all;
    for (const Reachable& item : search().found) all.push_back(item.finding.place());
    return join(all, " ");
  }

  Scratch scratch;
  sandbox::Spec spec;
  std::string token = secrets::made_up_github_token();
};

TEST_F(ReachTest, NamesPlacesAsTheyAreInside) {
  scratch.write("kept/.netrc", "password " + token);
  scratch.write("one-file", token);
  scratch.write("system/key", token);
  mount(Kind::writable, "/home/me", "kept", sandbox::Purpose::home);
  mount(Kind::read_only, "/etc/one", "one-file");
  mount(Kind::read_only, "/usr", "system", sandbox::Purpose::system);
  spec.variables["NOTE"] = token;
  spec.files.push_back({"/etc/made", token});
  EXPECT_EQ(places(), "$NOTE /etc/made:1 /home/me/.netrc:1 /etc/one:1");
  EXPECT_EQ(must(values_in_reach(spec, search().found, {})).at(0).value, token);
}

TEST_F(ReachTest, LeavesOutWhatIsCoveredButNotWhatIsOnlyGuarded) {
  for (const char* name : {"w/hidden/a", "w/hidden/shown/a", "w/guarded", "w/replaced", "w/seeded"})
    scratch.write(name, token);
  mount(Kind::staged, "/w", "w");
  mount(Kind::hidden, "/w/hidden");
  mount(Kind::read_only, "/w/hidden/shown", "w/hidden/shown");
  mount(Kind::guarded, "/w/guarded");
  spec.files = {{.path = "/w/replaced"}, {.path = "/w/seeded", .seed = true}};
  EXPECT_EQ(places(), "/w/guarded:1 /w/seeded:1");
}

TEST_F(ReachTest, TheLaterOfTwoMountsOnOnePathWins) {
  scratch.write("w/a", token);
  mount(Kind::empty, "/w");
  mount(Kind::read_only, "/w", "w");
  EXPECT_EQ(places(), "/w/a:1");
  mount(Kind::hidden, "/w");
  EXPECT_EQ(places(), "");
}

TEST_F(ReachTest, AFailureNamesTheThreeMendsAndNoValue) {
  scratch.write("w/.env", "A=" + token);
  mount(Kind::staged, "/w", "w");
  const Reach reach = search();
  Report report;
  report_reach(reach, reach.found, report);
  ASSERT_EQ(report.probes.at(1).result, Outcome::fail);
  for (const std::string& part : {std::string("[secrets.NAME]"), std::string("hide = [\"/w/.env\"]"),
                                  "accept = [\"" + reach.found[0].finding.fingerprint}) {
    EXPECT_TRUE(contains(report.probes[1].evidence, part));
  }
  EXPECT_FALSE(report.to_json().dump().contains(token));
}

TEST_F(ReachTest, AnswersOfVersionOneOpenAndNewerOnesAreRefused) {
  const std::string text = must(read_file("tests/fixtures/gate-answers-v1.json"));
  const std::string path = GateNote(scratch.host.state, "answers", "/project").path();
  scratch.write(path, text);
  EXPECT_TRUE(must(ReachAnswers::load(scratch.host.state, "/project")).accepted.contains("0123456789abcdef"));
  EXPECT_TRUE(must(ReachAnswers::load(scratch.host.state, "/another")).accepted.empty());
  scratch.write(path, replace_all(text, "\"version\": 1", "\"version\": 2"));
  EXPECT_TRUE(contains(error_of(ReachAnswers::load(scratch.host.state, "/project")), "newer Cofferdam"));
}

}  // namespace
}  // namespace cofferdam::gate
