// `backend` in [sandbox], for the runs that another starts: none of them may come closer to the host's
// kernel.
#pragma once

#include "base/json/json.hpp"

namespace cofferdam::config {

/// The config `child`, with the back end that the config `parent` names.
inline Json on_backend_of(const Json& parent, Json child) {
  if (const Json& name = parent["sandbox"]["backend"]; !name.is_null())
    child.set("sandbox", Json(child["sandbox"]).set("backend", name));
  return child;
}

}  // namespace cofferdam::config
