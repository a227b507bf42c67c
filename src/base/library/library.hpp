// The shared libraries that `cofferdam` loads only when it needs them, since each would slow every start.
//
// Code calls their functions by the usual names, and the first call loads the library. If it cannot, the
// process ends with a message that names the package. cmake/Dependencies.cmake lists them, and
// stubs.hpp says how it works.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace cofferdam {

enum class Library { archive, brotli, cjose, crypto, curl, git2, nghttp2, ssl, z3, zlib, zstd };

/// Loads them now: before a process confines itself, or so that a missing package is an ordinary error.
/// `ssl` brings `crypto`. Thread-safe. It does nothing in a program that links them in the usual way, as the
/// unit tests and the static programs do.
Status load_libraries(std::initializer_list<Library> libraries);

/// What a process must be able to read to load the distribution's libraries.
std::vector<std::string> library_paths();

}  // namespace cofferdam
