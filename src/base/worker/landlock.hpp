// Landlock: a wall around the file system, and the only one around the host's Unix sockets.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam {

/// From this ABI on, files can be moved between folders.
inline constexpr int landlock_abi_for_moves = 2;
/// From this ABI on, a socket file that was bound outside the sandbox refuses connections from inside.
inline constexpr int landlock_abi_for_sockets = 9;

/// `own` is `write`, and making an overlay's whiteouts, which are devices in form.
enum class Access { list, read, device, write, own };

struct Grant {
  std::string path;
  Access access;
};

/// The kernel's version of Landlock; 0 if it has none.
int landlock_abi();

/// A ruleset that allows `grants`, and withholds every other right that `abi` can restrict. A path that
/// cannot be opened is passed over.
Result<Fd> make_landlock_ruleset(const std::vector<Grant>& grants, int abi);
/// Restricts this process and all that it starts. Another process may have made the ruleset.
Status enforce_landlock(int ruleset);
/// Both of the above.
Status apply_landlock(const std::vector<Grant>& grants, int abi);

}  // namespace cofferdam
