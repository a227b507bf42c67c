#include <algorithm>

#include "sandbox/native/cgroup.hpp"
#include "sandbox/native/machine.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "support/testing.hpp"

namespace cofferdam::sandbox {
namespace {

std::vector<Step> steps_under(const Spec& spec, std::string_view prefix, bool as_root = false) {
  std::vector<Step> steps = plan_mounts(spec, as_root);
  std::erase_if(steps, [&](const Step& step) { return !step.target.starts_with(prefix); });
  return steps;
}

TEST(MountPlan, ParentsComeFirstAndRestrictionsLast) {
  const Spec spec{.mounts = {{MountKind::guarded, Purpose::workspace, "/h/p/.git/hooks"},
                             {MountKind::writable, Purpose::workspace, "/h/p", "/h/p"},
                             {MountKind::empty, Purpose::home, "/h"}}};
  const std::vector<Step> expected = {{Action::tmpfs, "/h", "", true, true},
                                      {Action::bind, "/h/p", "/h/p", true, true},
                                      {Action::pin, "/h/p/.git"},
                                      {Action::guard, "/h/p/.git/hooks"}};
  EXPECT_EQ(steps_under(spec, "/h"), expected);
}

TEST(MountPlan, NothingIsCreatedInAFolderOfTheUsers) {
  const Spec spec{.mounts = {{MountKind::staged, Purpose::workspace, "/p", "/p"},
                             {MountKind::empty, Purpose::configured, "/p/new"}},
                  .links = {{"/p/link", "x"}}};
  const auto steps = steps_under(spec, "/p/");
  ASSERT_EQ(steps.size(), 1U);
  EXPECT_FALSE(steps[0].may_create);
}

TEST(MountPlan, ProcIsReadOnlyForRootAlone) {
  EXPECT_TRUE(steps_under({}, "/proc", false).at(0).writable);
  EXPECT_FALSE(steps_under({}, "/proc", true).at(0).writable);
}

TEST(Cgroup, UsesASiblingOnlyIfThatLiftsNoLimit) {
  const Scratch scratch;
  const std::string root = scratch.host.directory;
  scratch.write("app/cgroup.subtree_control", "memory pids\n");
  scratch.write("app/term/memory.max", "max\n");
  const auto places = cgroup_places("memory", "0::/app/term\n", root);
  ASSERT_EQ(places.size(), 1U);
  EXPECT_EQ(places[0].parent, root + "/app");
  EXPECT_TRUE(cgroup_places("cpu", "0::/app/term\n", root).empty());
  for (const auto& [file, limit, none] : {std::tuple("memory.max", "1000000\n", "max\n"),
                                          {"memory.high", "1000000\n", "max\n"},
                                          {"pids.max", "100\n", "max\n"},
                                          {"cpu.max", "50000 100000\n", "max 100000\n"},
                                          {"cpuset.cpus", "0-1\n", "\n"},
                                          {"io.max", "8:0 rbps=1000 wbps=max riops=max wiops=max\n", ""}}) {
    scratch.write(std::string("app/term/") + file, limit);
    EXPECT_TRUE(cgroup_places("memory", "0::/app/term\n", root).empty()) << file;
    scratch.write(std::string("app/term/") + file, none);
    EXPECT_EQ(cgroup_places("memory", "0::/app/term\n", root).size(), 1U) << file;
  }
  EXPECT_EQ(cgroup_places("pids", "8:pids:/job\n4:memory:/\n", root).at(0).parent, root + "/pids/job");
}

TEST(Machine, EachKnownFailureHasItsOwnMend) {
  const auto mend = [](const char* message, const Machine& machine) {
    return explain({message, Fault::no_answer, EPERM}, machine).value_or("");
  };
  EXPECT_TRUE(contains(mend("cannot configure loopback", {.landlock_abi = 4, .apparmor_restricts = true}),
                       "apparmor_parser"));
  EXPECT_TRUE(contains(mend("cannot create the namespaces", {.landlock_abi = 4, .under_seccomp = true}),
                       "seccomp=unconfined"));
  EXPECT_TRUE(contains(mend("mounting /proc", {.landlock_abi = 4, .proc_masked = true}), "procMount"));
  EXPECT_TRUE(contains(mend("this kernel has no Landlock", {}), "lsm="));
  EXPECT_EQ(mend("cannot configure loopback", {.landlock_abi = 4}), "");
}

}  // namespace
}  // namespace cofferdam::sandbox
