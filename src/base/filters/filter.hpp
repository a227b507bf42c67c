// For the programs that compile seccomp filters during the build, and print them as C++.
#pragma once

#include <linux/filter.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <sstream>
#include <string>

namespace cofferdam::filters {

/// A name that this architecture lacks is skipped.
class Filter {
 public:
  explicit Filter(std::uint32_t otherwise) {
    // Otherwise libseccomp offers only what the kernel of the build has, and an emulator has no seccomp.
    constexpr unsigned level_with_notifications = 5;
    check(seccomp_api_set(level_with_notifications), "its API level");
    context_ = seccomp_init(otherwise);
    // Every filter checks the architecture first: the same number is another call in another ABI.
    check(seccomp_attr_set(context_, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
          "the architecture check");
  }
  Filter(const Filter&) = delete;
  ~Filter() { seccomp_release(context_); }

  void add(std::uint32_t action, const char* names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    std::istringstream words(names);
    for (std::string name; words >> name;) {
      const int call = seccomp_syscall_resolve_name(name.c_str());
      if (call < 0) continue;
      check(seccomp_rule_add_array(context_, action, call, conditions.size(), conditions.begin()),
            name.c_str());
    }
  }

  void print(const char* name) {
    const int file = memfd_create(name, 0);
    check(seccomp_export_bpf(context_, file), name);
    std::printf("constexpr sock_filter %s[] = {\n", name);
    sock_filter step{};
    for (off_t at = 0; pread(file, &step, sizeof step, at) == sizeof step; at += sizeof step) {
      std::printf("    {%u, %u, %u, %uU},\n", step.code, step.jt, step.jf, step.k);
    }
    std::printf("};\n");
    close(file);
  }

  void search_by_halves() {
    check(seccomp_attr_set(context_, SCMP_FLTATR_CTL_OPTIMIZE, 2), "the binary tree");
  }

 private:
  static void check(int result, const char* what) {
    if (result >= 0) return;
    (void)std::fprintf(stderr, "libseccomp refused %s: error %d\n", what, -result);
    std::exit(1);
  }

  scmp_filter_ctx context_ = nullptr;
};

/// The kernel ignores the upper half of an int, so a comparison must too.
inline scmp_arg_cmp int_argument_is(unsigned index, std::uint64_t value) {
  return {index, SCMP_CMP_MASKED_EQ, 0xFFFFFFFF, value};
}

}  // namespace cofferdam::filters
