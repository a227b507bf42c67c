// The main function of every unit test. It seals the process first, so that no test can reach anything real
// even when the product is broken.

#include <gtest/gtest.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <csignal>
#include <fstream>

#include "base/os/fd.hpp"
#include "base/os/files.hpp"
#include "base/worker/worker.hpp"

namespace {

bool enter_empty_network() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(user == 0 ? CLONE_NEWNET : CLONE_NEWNET | CLONE_NEWUSER) != 0) return false;
  if (user != 0) {
    std::ofstream("/proc/self/setgroups") << "deny";
    std::ofstream("/proc/self/uid_map") << user << ' ' << user << " 1";
    std::ofstream("/proc/self/gid_map") << group << ' ' << group << " 1";
  }
  const cofferdam::Fd any_socket(socket(AF_INET, SOCK_DGRAM, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  return ioctl(any_socket.get(), SIOCSIFFLAGS, &loopback) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  cofferdam::become_worker_if_asked(argc, argv);
  const auto home = cofferdam::TempFolder::make();
  if (!home || !enter_empty_network()) {
    perror("cannot seal the tests");
    return 1;
  }
  testing::InitGoogleTest(&argc, argv);
  clearenv();
  setenv("HOME", home->path().c_str(), 1);
  setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);
  setenv("RC_PARAMS", "seed=1", 1);
  (void)std::signal(SIGPIPE, SIG_IGN);
  return RUN_ALL_TESTS();
}
