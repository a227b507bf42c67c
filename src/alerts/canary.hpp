// Canaries: fake keys and host names that nobody has a reason to touch.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::alerts {

/// What happens to the run besides the alert.
enum class Response { alert, freeze, end };
enum class CanaryKind { file, variable, host };

struct Canary {
  CanaryKind kind = CanaryKind::host;
  std::string place;  ///< The absolute path inside, the variable's name, or the host in lower case.
  std::string name;
  Response response = Response::alert;
  std::string value;    ///< The fake key; empty to have one made.
  std::string content;  ///< Of the file, with "{value}" for the key; empty for a form that suits its name.
};

/// What is planted for a file or a variable.
struct Bait {
  std::string content;
  std::vector<std::string> values;  ///< The keys within it.
};

/// A random seed that is made once and kept in the state folder. Bait is the same in every run because of it,
/// so a copy that an agent kept is still known later; and no other machine can tell it from a real key.
Result<std::string> load_canary_seed(const std::string& state);
Bait make_bait(const Canary& canary, std::string_view seed);

struct Trip {
  const Canary* canary;
  std::string signal;  ///< "read", "resolved" or "sent".
  std::string target;  ///< The name that was looked up, or the host that the key was sent to.

  /// One sentence for the alert.
  [[nodiscard]] std::string describe() const;
};

/// Whether `event` shows a canary's name being looked up or its key being sent. A name beneath a canary's
/// host counts too.
std::optional<Trip> find_trip(const std::vector<Canary>& canaries, const ledger::Event& event);

}  // namespace cofferdam::alerts
