// Which files of the host's /etc and /sys a sandbox may be shown.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::run {

/// What any user can read in /etc, less what identifies the machine, tends to hold a credential, or is made
/// for each run.
struct EtcListing {
  struct Entry {
    std::string path;  ///< Below /etc. A folder comes before its content.
    unsigned mode;
  };
  std::vector<Entry> entries;
  std::string digest;  ///< Changes whenever one of them does.
};

/// Opens no file.
EtcListing list_public_etc();
/// Copies into the new folder `to`, leaving out each file in which a credential is found.
Status copy_public_etc(const EtcListing& listing, const std::string& to);

/// Copies the processors' topology into the new folder `to`, which then stands for /sys/devices.
Status copy_topology(const std::string& to);

}  // namespace cofferdam::run
