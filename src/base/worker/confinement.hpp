// How a process that parses hostile input gives up all that it does not need. Workers and the broker share
// it.
#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace cofferdam {

/// The system calls that are left; filters/main.cpp lists them. None starts a program or a process, signals
/// or traces another, or makes a Unix socket that could reach one.
enum class Calls : std::uint8_t {
  working,    ///< Threads, memory, and the descriptors that it has or is sent. It opens nothing.
  reading,    ///< As `working`, and it reads files and loads libraries.
  writing,    ///< As `reading`, and it changes files.
  dialling,   ///< As `reading`, with TCP and UDP.
  brokering,  ///< One thread that reads files and dials TCP.
  waiting,    ///< As `brokering`, and it loads libraries and can confine itself further.
  owning,     ///< As `writing`, with owners, modes and attributes, and no library. Only after a chroot.
  any,        ///< No filter and no Landlock: it only loses its capabilities.
};

/// For good, in a process with one thread: no capability (but over files, for `owning`), no debugger, only
/// `calls`, and only the files of the Landlock `ruleset`. That may be -1 for `Calls::working`. Fails unless
/// the restrictions are seen to hold.
Status confine(Calls calls, int ruleset);

}  // namespace cofferdam
