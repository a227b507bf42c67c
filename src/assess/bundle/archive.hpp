// A bundle's packaging: a few named files in a gzipped tar. It is unpacked by a confined worker.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>
#include "base/error.hpp"
#include "base/json/record.hpp"
#include "base/worker/worker.hpp"

namespace cofferdam::assess {

/// Its content is at a descriptor that goes with it.
struct ArchiveMember {
  std::string name;
  std::uint64_t size = 0;  ///< For unpacking, the most that it may have.

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("size", size);
  }
};

Status pack_bundle(const std::vector<ArchiveMember>& members, const std::vector<int>& contents, int output);

/// Refuses an archive that lacks one of `members`. With `whole` it must hold each once, and nothing else.
/// Unconfined: for `BundleUnpacker`, and for fuzzing.
Status unpack_bundle(int input, const std::vector<ArchiveMember>& members, const std::vector<int>& contents,
                     bool whole);

class BundleUnpacker {
 public:
  static Result<BundleUnpacker> start();
  /// As `unpack_bundle`. Afterwards each of `contents` is at its start.
  Status unpack(int input, const std::vector<ArchiveMember>& members, const std::vector<int>& contents,
                bool whole);

 private:
  std::unique_ptr<Worker> worker_;
};

/// A file in `folder` that has no name.
Result<Fd> make_scratch_file(const std::string& folder);

}  // namespace cofferdam::assess
