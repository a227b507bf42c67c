// Whatever a bundle holds, no file is unpacked past its limit, and reading its parts does not crash.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "assess/bundle/bundle.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  constexpr std::uint64_t limit = 4096;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const Fd input(::memfd_create("bundle", 0));
  const Fd output(::memfd_create("member", 0));
  if (::pwrite(input.get(), data, size, 0) != static_cast<ssize_t>(size)) std::abort();
  std::ignore =
      assess::unpack_bundle(input.get(), {{assess::envelope_file, limit}}, {output.get()}, size % 2 == 0);
  if (::lseek(output.get(), 0, SEEK_END) > static_cast<off_t>(limit)) std::abort();

  std::ignore = assess::open_envelope(text, {});
  std::ignore = assess::BundleStatement::parse(text);
  if (const auto line = assess::EventLine::parse(text)) ledger::RunAccount().add(line->event().read());
  return 0;
}
