// The lines are what the worker made of a build's archive. Nothing beside the context's folder is made or
// changed, and the limit on its size holds.

#include <ftw.h>

#include "engine/api/build_context.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

constexpr off_t most_context = 64;

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const TempFolder scratch = scratch_folder();
  const std::string context = scratch.path() + "/context";
  const std::string beside = scratch.path() + "/beside";
  must(make_folders(context));
  must(write_file(beside, "kept"));
  Script worker(as_text(data, size));
  std::ignore = engine::receive_context(std::move(worker.ours), context, most_context);

  const struct stat status = status_of(beside).value();
  require(must(list_folder(scratch.path())).size() == 2 && must(read_file(beside)) == "kept" &&
              status.st_nlink == 1 && (status.st_mode & 07777) == 0600,
          "what lies beside the context stays as it is");
  const auto is_faulty = [](const char* /*path*/, const struct stat* found, int kind, FTW* /*place*/) {
    return static_cast<int>(kind == FTW_F &&
                            (found->st_size > most_context || (found->st_mode & (S_ISUID | S_ISGID)) != 0));
  };
  require(nftw(context.c_str(), is_faulty, 16, FTW_PHYS) != 1, "no file is too large, or setuid");
  return 0;
}

}  // namespace cofferdam::fuzz
