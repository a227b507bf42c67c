// The public part of the host's /etc and /sys, copied into the state folder. A copy is searched for
// credentials once, never changes, and is shown with one mount whoever owns the originals.
#pragma once

#include <string>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::run {

/// The copy is not removed while this lives.
class SystemCopy {
 public:
  /// Makes a new copy if the host's files have changed. A change at the top of /etc is noticed at once, and a
  /// deeper one within ten seconds, so that runs in quick succession do not each walk the folder.
  static Result<SystemCopy> current(const Environment& host);

  [[nodiscard]] std::string etc() const { return folder_ + "/etc"; }
  [[nodiscard]] std::string devices() const { return folder_ + "/devices"; }

 private:
  SystemCopy(std::string folder, Fd hold) : folder_(std::move(folder)), hold_(std::move(hold)) {}
  static Result<SystemCopy> hold(std::string folder);

  std::string folder_;
  Fd hold_;
};

}  // namespace cofferdam::run
