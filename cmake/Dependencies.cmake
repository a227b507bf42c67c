# The libraries that the modules link. All are Debian's; scripts/install-deps lists the packages.

find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED COMPONENTS json url)

# Every start needs these, and loading them would take a large part of it.
function(cofferdam_libraries module)
  set(names ${ARGN})
  if(COFFERDAM_STATIC_LIBRARIES)
    list(TRANSFORM names REPLACE "(.+)" "-l:lib\\1.a")
  endif()
  set(${module}_libraries ${names} PARENT_SCOPE)
endfunction()

cofferdam_libraries(policy re2)
cofferdam_libraries(secrets re2)
cofferdam_libraries(ledger sqlite3)
# Nettle has SHA-256 and base64, and loads in a fraction of OpenSSL's time.
set(base_libraries nettle Boost::json Boost::url Threads::Threads ${CMAKE_DL_LIBS})

# These are shared, and any module may call them. A program with stubs (Stubs.cmake) loads each on first use; the
# others link them in the usual way. NAME is its `Library` in src/base/library/library.hpp.
macro(cofferdam_shared_library name file package)
  find_library(${name}_path NAMES lib${file}.so REQUIRED)
  list(APPEND shared_libraries ${name}:${package}:${${name}_path})
  list(APPEND base_libraries $<$<NOT:$<BOOL:$<TARGET_PROPERTY:COFFERDAM_STUBS>>>:${${name}_path}>)
endmacro()

cofferdam_shared_library(archive archive libarchive13)
cofferdam_shared_library(brotli brotlidec libbrotli1)
cofferdam_shared_library(cjose cjose libcjose0)
cofferdam_shared_library(crypto crypto libssl3)
cofferdam_shared_library(curl curl libcurl4)
cofferdam_shared_library(git2 git2 libgit2-1.5)
cofferdam_shared_library(nghttp2 nghttp2 libnghttp2-14)
cofferdam_shared_library(ssl ssl libssl3)
cofferdam_shared_library(z3 z3 libz3-4)
cofferdam_shared_library(zlib z zlib1g)
cofferdam_shared_library(zstd zstd libzstd1)
