// A named sandbox whose runs are shell scripts in its home.
#pragma once

#include <string>
#include <vector>

#include "snapshot/home.hpp"
#include "storage/trees.hpp"

namespace cofferdam::snapshot {

inline std::string made_up_token() {
  return std::string("gh") + "p_" + "Zq3Lm8Xv1Rt6Yb4Nc9Kd2Hs7Wf5Gj0PaEuTi";
}

class SandboxHome : public testing::Test {
 protected:
  [[nodiscard]] KeptHome open() const {
    return must(KeptHome::open(account, name, KeptHome::IfMissing::create));
  }
  [[nodiscard]] std::string home() const { return KeptHome::path_of(account, name); }
  [[nodiscard]] std::string read(const std::string& path) const {
    return read_file(home() + "/" + path).value_or("(absent)");
  }

  /// Leaves the home as a killed run would.
  void crash(const std::string& script, const std::vector<std::string>& taint) const {
    KeptHome kept = open();
    must(kept.watch(must(memory::HomeWatch::start(kept.path(), memory, "/home/me", "/home/me/src/project"))));
    for (const std::string& source : taint) must(kept.add_taint(source));
    storage::shell_in(kept.path(), script);
  }

  void run(const std::string& script, const std::vector<std::string>& taint = {}) const {
    crash(script, taint);
    std::ignore = open();
  }

  Scratch scratch;
  storage::Account account{scratch.host.state};
  storage::SandboxName name = must(storage::SandboxName::parse("work"));
  Snapshots snapshots{account};
  memory::MemoryOptions memory;
};

}  // namespace cofferdam::snapshot
