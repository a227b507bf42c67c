// Which warnings a user has had. One that only states how things are is shown at the first start and no more;
// `check` and the ledger always have them all.
#pragma once

#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "gate/report.hpp"

namespace cofferdam::gate {

/// The warnings to show at this start. `config` is the document as its user wrote it.
std::vector<std::string> warnings_to_show(const Report& report, const Json& config, const std::string& state);

/// For `init`, which gives its advice on a config as it writes it.
void remember_advice_given(const Json& config, const std::string& state);

}  // namespace cofferdam::gate
