#include "base/library/library.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/console/console.hpp"
#include "base/library/stubs.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam {

// The file that holds the stubs has the definition that counts.
[[gnu::weak]] std::span<Import> imports() {
  return {};
}

Status load_import(Import& import) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (import.loaded) return {};
  void* const handle = dlopen(import.file, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return fail("{}; install the package {}", dlerror(), import.package);
  std::vector<void*> entries;
  for (const std::string_view name : split(import.functions, ' ')) {
    entries.push_back(dlsym(handle, std::string(name).c_str()));
    if (entries.back() == nullptr)
      return fail("{} has no {}; upgrade the package {}", import.file, name, import.package);
  }
  // Other threads' stubs read the table meanwhile, so each entry is written whole.
  for (std::size_t at = 0; at < entries.size(); ++at)
    __atomic_store_n(import.table + at, entries[at], __ATOMIC_RELEASE);
  if (mprotect(static_cast<void*>(import.table), entries.size() * sizeof(void*), PROT_READ) != 0)
    return fail_errno("cannot protect the addresses of {}", import.file);
  import.loaded = true;
  return {};
}

Status load_libraries(std::initializer_list<Library> libraries) {
  const auto named = [&](Library library) {
    return std::ranges::find(libraries, library) != libraries.end();
  };
  for (Import& import : imports()) {
    if (named(import.library) || (import.library == Library::crypto && named(Library::ssl)))
      TRY(load_import(import));
  }
  return {};
}

std::vector<std::string> library_paths() {
  std::vector<std::string> paths{"/etc/ld.so.cache"};
  // The text lies in the C library, and the others lie beside that.
  if (Dl_info found{}; dladdr(gnu_get_libc_version(), &found) != 0)
    paths.emplace_back(parent_path(found.dli_fname));
  return paths;
}

}  // namespace cofferdam

void cofferdam_load_or_abort(std::size_t index) {
  const cofferdam::Status loaded = cofferdam::load_import(cofferdam::imports()[index]);
  if (loaded) return;
  cofferdam::notice(loaded.error().message);
  std::abort();  // Not an exit status, which a hook's caller would take for consent.
}
