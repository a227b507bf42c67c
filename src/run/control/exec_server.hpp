// The run's side of `cofferdam exec`.
#pragma once

#include <functional>
#include <string_view>
#include "base/ipc/channel.hpp"
#include "run/context/context.hpp"

namespace cofferdam::run {

using OutputObserver = std::function<void(std::string_view stream, std::string_view bytes)>;

/// Holds the conversation of exec_messages.hpp until the caller has left and its command has ended, or until
/// a moment after the sandbox has. A command whose caller leaves is hung up on.
Status serve_exec(Context& context, const Channel& caller, const OutputObserver& observe);

}  // namespace cofferdam::run
