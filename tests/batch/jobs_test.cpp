#include "batch/jobs.hpp"

#include <sys/resource.h>

#include <csignal>

#include "batch/journal.hpp"
#include "support/testing.hpp"

namespace cofferdam::batch {
namespace {

constexpr const char* plain_job = R"({"id": "a", "command": ["true"]})";

Job job_from(std::string_view text) {
  return must(Job::from_json(json(text)));
}

TEST(Jobs, AMarkCrlfAndBlankLinesMakeNoDifference) {
  const Scratch scratch;
  const auto jobs =
      must(load_jobs(scratch.write("jöbs.jsonl", fmt::format("\xEF\xBB\xBF{}\r\n\r\n{}", plain_job,
                                                             R"({"id": 7, "command": ["a", ""]})"))));
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[1].id, Json(7));
  EXPECT_EQ(jobs[1].execution.words, (std::vector<std::string>{"a", ""}));
}

TEST(Jobs, ANearMissNamesItsLineAndCause) {
  const Scratch scratch;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"id": "b", "command": "ls -l"})", "list of words"},
      {R"({"id": "b", "comand": ["ls"]})", "did you mean `command`"},
      {R"({"id": "b", "command": []})", "must name a program"},
      {R"({"id": "b", "command": ["a\u0000b"]})", "NUL"},
      {R"({"id": "b", "command": ["ls"], "env": {"A": 1}})", "names to strings"},
      {R"({"command": ["ls"]})", "`id`"},
      {R"({"id": 1.5, "command": ["ls"]})", "`id`"},
      {R"({"command": ["ls"], "id": ")" + std::string(257, 'x') + "\"}", "256 bytes"},
      {R"(["ls"])", "must be an object"},
      {plain_job, "taken by line 1"}};
  for (const auto& [line, cause] : cases) {
    const std::string error =
        error_of(load_jobs(scratch.write("jobs.jsonl", fmt::format("{}\n\n{}\n", plain_job, line))));
    EXPECT_TRUE(contains(error, "jobs.jsonl:3"));
    EXPECT_TRUE(contains(error, cause));
  }
  EXPECT_TRUE(contains(error_of(load_jobs(scratch.write("jobs.jsonl", "\n"))), "holds no job"));
}

TEST(Jobs, AnIdNeverBecomesAPath) {
  const std::string name = job_from(R"({"id": "../../x; y", "command": ["true"]})").safe_name();
  EXPECT_EQ(name.find_first_of("/.; "), std::string::npos);
}

TEST(BatchJournal, KeepsOnlyJobsThatWereStartedAndAreUnchanged) {
  const Scratch scratch;
  const Job refused = job_from(R"({"id": "b", "command": ["true"]})");
  {
    BatchJournal journal = must(BatchJournal::open(scratch.path("batch")));
    must(journal.add(job_from(plain_job), {.id = "a", .exit_code = 3, .started = true}));
    must(journal.add(refused, {.id = "b", .exit_code = 125}));
    EXPECT_TRUE(contains(error_of(BatchJournal::open(scratch.path("batch"))), "running already"));
  }
  const BatchJournal journal = must(BatchJournal::open(scratch.path("batch")));
  EXPECT_EQ(journal.find(job_from(plain_job)).value().exit_code, 3);
  EXPECT_FALSE(journal.find(refused));
  EXPECT_FALSE(journal.find(job_from(R"({"id": "a", "command": ["false"]})")));
}

TEST(BatchJournal, ALineThatDidNotFitLeavesTheOthersReadable) {
  const Scratch scratch;
  {
    BatchJournal journal = must(BatchJournal::open(scratch.path("batch")));
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit tight{20, before.rlim_max};
    (void)std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tight);
    const Status torn = journal.add(job_from(plain_job), {.id = "a", .exit_code = 1, .started = true});
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_FALSE(torn);
    must(journal.add(job_from(plain_job), {.id = "a", .exit_code = 3, .started = true}));
  }
  EXPECT_EQ(must(BatchJournal::open(scratch.path("batch"))).find(job_from(plain_job)).value().exit_code, 3);
}

TEST(BatchJournal, OpensTheFirstFormatWithATornEndAndRefusesANewerOne) {
  const Scratch scratch;
  const std::string stored = must(read_file("tests/fixtures/service-1/batch/journal.jsonl"));
  const std::string path = scratch.write("journal.jsonl", stored + R"({"version":1,"jo)");
  EXPECT_EQ(must(BatchJournal::open(scratch.path("."))).find(job_from(plain_job)).value().exit_code, 3);
  EXPECT_EQ(must(read_file(path)), stored);
  scratch.write("journal.jsonl", "{\"version\":2}\n");
  EXPECT_TRUE(contains(error_of(BatchJournal::open(scratch.path("."))), "upgrade"));
}

}  // namespace
}  // namespace cofferdam::batch
