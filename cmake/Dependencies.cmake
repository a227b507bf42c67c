# The libraries that each module links. All are Debian's; scripts/install-deps lists the packages.
# docs/architecture.md says why some are static.

find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED COMPONENTS json url)

set(base_libraries Boost::json Boost::url ssl crypto Threads::Threads)
set(policy_libraries -l:libre2.a)
set(secrets_libraries -l:libre2.a z zstd brotlidec brotlicommon)
set(ledger_libraries sqlite3)
set(prover_libraries ${CMAKE_DL_LIBS})  # Z3 is loaded on first use.
set(workspace_libraries -l:libarchive.a zstd)
set(broker_libraries nghttp2 seccomp)
