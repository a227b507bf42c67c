# tests/MODULE/*.cpp becomes MODULE_test, tests/programs/NAME.cpp becomes NAME, and bench/MODULE_bench.cpp
# becomes MODULE_bench.

find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/support/*.cpp)
add_library(test_support OBJECT ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC cofferdam_base GTest::gtest rapidcheck)

function(cofferdam_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endfunction()

foreach(module IN LISTS modules_above)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${module}/*.cpp)
  if(sources)
    cofferdam_test_program(${module}_test ${sources})
    target_link_libraries(${module}_test PRIVATE cofferdam_${module} test_support)
    # What is tested is the library; optimising the tests themselves would only slow the build.
    target_compile_options(${module}_test PRIVATE -O0 -U_FORTIFY_SOURCE)
    gtest_discover_tests(${module}_test TEST_PREFIX ${module}: WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                         DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/${module}_bench.cpp)
  if(sources)
    cofferdam_test_program(${module}_bench EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${module}_bench PRIVATE cofferdam_${module} benchmark::benchmark)
  endif()
endforeach()

file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/programs/*.cpp)
foreach(path IN LISTS programs)
  get_filename_component(name ${path} NAME_WE)
  cofferdam_test_program(${name} ${path})
  target_link_libraries(${name} PRIVATE cofferdam_cli)
  cofferdam_use_stubs(${name})
endforeach()
