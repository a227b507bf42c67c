// What is known of common programs: which only look, and which of their words are files.
#pragma once

#include <span>
#include <vector>
#include "policy/shell/script.hpp"

namespace cofferdam::policy {

struct CommandUse {
  bool only_looks = false;   ///< With just these options it changes nothing, and reads no file but `reads`.
  bool runs_others = false;  ///< An option makes it do what its name does not suggest, as `find -exec` does.
  std::vector<ShellWord> reads;
  std::vector<ShellWord> changes;
};

/// `words` is not empty.
CommandUse use_of(std::span<const ShellWord> words);

/// `words` without a first program that only runs the rest, such as `timeout 30`; all of them if there is
/// none.
std::span<const ShellWord> unwrapped(std::span<const ShellWord> words);

/// Whether an assignment sets a variable that cannot change which code runs.
bool is_harmless_setting(const ShellWord& assignment);

}  // namespace cofferdam::policy
