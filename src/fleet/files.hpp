// Files and folders into and out of a held run, streamed. The guest reads and writes them inside, so a caller
// reaches exactly what a command does. A relative path starts where commands do. An error's code is ENOENT
// if there is no such file; a faulty archive is bad input.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "fleet/holder.hpp"
#include "sandbox/protocol/contents.hpp"

namespace cofferdam::fleet {

/// The next bytes; empty at the end. After an error the file that was being written is as it was before.
using ByteSource = std::function<Result<std::string>()>;
using ByteSink = std::function<Status(std::string_view bytes)>;

/// For `Direction::write`, where `source` is a file's content, and `unpack`, where it is a tar archive.
Status upload(Holder& holder, const sandbox::protocol::Transfer& order, const ByteSource& source);
/// For `Direction::read`, where `sink` gets a file's content, and `pack`, where it gets a tar archive. A
/// hang-up on the socket `caller` ends it.
Status download(Holder& holder, const sandbox::protocol::Transfer& order, const ByteSink& sink,
                int caller = -1);
/// As lstat(2). The member's path is the file's own name. What it says comes from inside.
Result<sandbox::protocol::Member> describe_file(Holder& holder, const std::string& path,
                                                const std::string& user = "");

}  // namespace cofferdam::fleet
