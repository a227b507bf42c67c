// The lines are the files that a guest sends. The archive that a user gets names nothing outside its folder.

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fleet/tar.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

/// libarchive keeps one buffer of an archive that was failed. The worker ends right after.
extern "C" int __lsan_is_turned_off() {
  return 1;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Script guest(as_text(data, size));
  // A member is padded to the size that it states, so the file must not grow without end.
  const Fd output(memfd_create("archive", MFD_ALLOW_SEALING));
  require(ftruncate(output.get(), 1 << 16) == 0 && fcntl(output.get(), F_ADD_SEALS, F_SEAL_GROW) == 0,
          "a file is made");
  if (!fleet::contents_to_tar(std::move(guest.ours), must(duplicate(output.get())))) return 0;

  lseek(output.get(), 0, SEEK_SET);
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_open_fd(reader.get(), output.get(), 4096);
  for (archive_entry* entry = nullptr; archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;) {
    for (const char* name : {archive_entry_pathname(entry), archive_entry_hardlink(entry)})
      require(name == nullptr || (name[0] != '/' && !fmt::format("/{}/", name).contains("/../")),
              "a name stays in the folder");
  }
  return 0;
}

}  // namespace cofferdam::fuzz
