# The libraries that each module links. All are Debian's; scripts/install-deps lists the packages.

find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED COMPONENTS json url)

function(cofferdam_libraries module)
  set(names ${ARGN})
  if(COFFERDAM_STATIC_LIBRARIES)
    list(TRANSFORM names REPLACE "(.+)" "-l:lib\\1.a")
  endif()
  set(${module}_libraries ${names} PARENT_SCOPE)
endfunction()

cofferdam_libraries(base ssl crypto)
cofferdam_libraries(policy re2)
cofferdam_libraries(secrets re2 z zstd brotlidec brotlicommon)
cofferdam_libraries(ledger sqlite3)
cofferdam_libraries(workspace archive zstd)
cofferdam_libraries(broker nghttp2)
list(APPEND base_libraries Boost::json Boost::url Threads::Threads)
set(prover_libraries ${CMAKE_DL_LIBS})  # Z3 is loaded on first use.
