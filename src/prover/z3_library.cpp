#include "prover/z3_library.hpp"

#include <dlfcn.h>

namespace cofferdam::prover {

Result<Z3Library> Z3Library::load(const char* file) {
  void* handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return fail("Z3 cannot be loaded ({}); install the package libz3-4", dlerror());
  Z3Library library;
  const char* missing = nullptr;
  const auto bind = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (function == nullptr) missing = name;
  };
#define COFFERDAM_Z3_BIND(name) bind(library.name, "Z3_" #name);
  COFFERDAM_Z3_FUNCTIONS(COFFERDAM_Z3_BIND)
#undef COFFERDAM_Z3_BIND
  if (missing != nullptr) return fail("{} has no {}; install Z3 4.8 or later", file, missing);
  return library;
}

}  // namespace cofferdam::prover
