// The process that holds a tool server's sandbox; tools/tool_sandbox.hpp is the supervisor's end.
#pragma once

#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::run {

/// The internal command `tool-sandbox`, which has the channel as its descriptor 3.
Status keep_tool_sandbox(const Environment& host);

}  // namespace cofferdam::run
