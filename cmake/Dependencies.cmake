# The libraries that each module links. All are Debian's; scripts/install-deps lists the packages.

find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED COMPONENTS json url)

set(base_libraries fmt Boost::json Boost::url ssl crypto Threads::Threads)
set(policy_libraries re2)
set(secrets_libraries re2 z zstd brotlidec brotlicommon)
set(ledger_libraries sqlite3)
set(prover_libraries ${CMAKE_DL_LIBS})  # Z3 is loaded on first use.
set(workspace_libraries archive zstd)
set(broker_libraries nghttp2 seccomp)
