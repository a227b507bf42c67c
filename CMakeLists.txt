cmake_minimum_required(VERSION 3.22)
project(cofferdam VERSION 0.1.0 LANGUAGES CXX)

option(COFFERDAM_TESTS "Build the unit tests and the benchmarks" OFF)
option(COFFERDAM_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Modules.cmake)

# One call a row of docs/architecture.md. A module sees only the rows above it.
cofferdam_row(base)
cofferdam_row(policy secrets ledger)
cofferdam_row(prover sandbox workspace alerts)
cofferdam_row(authority)
cofferdam_row(broker gateway gate)
cofferdam_row(config)
cofferdam_row(run)
cofferdam_row(assess server)
cofferdam_row(cli)

include(cmake/Programs.cmake)
if(COFFERDAM_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
endif()
if(COFFERDAM_FUZZ)
  include(cmake/Fuzz.cmake)
endif()
