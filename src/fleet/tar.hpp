// Turns a tar archive into the guest's stream of files, and back. Both are hostile, so a confined worker does
// it.
#pragma once

#include <cstdint>
#include <future>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::fleet {

inline constexpr std::uint64_t max_unpacked_size = std::uint64_t{32} << 30;
inline constexpr std::uint64_t max_unpacked_files = 2'000'000;

/// Each closes both descriptors when it is done. A damaged archive, a path that leaves the folder, a device
/// and too much are bad input. The archive that is read may be compressed with gzip, bzip2, xz or zstd.
Result<std::future<Status>> start_reading_tar(Fd archive, Fd contents);
Result<std::future<Status>> start_writing_tar(Fd contents, Fd archive);

/// What the worker does. `archive` is sent as pieces that close with `End`, so that one which is cut short
/// between two files is noticed.
Status tar_to_contents(Fd archive, Fd contents);
Status contents_to_tar(Fd contents, Fd archive);

}  // namespace cofferdam::fleet
