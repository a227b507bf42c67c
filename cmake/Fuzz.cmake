# fuzz/MODULE/NAME.cpp becomes the libFuzzer target fuzz_NAME.

file(GLOB fuzz_support_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fuzz/support/*.cpp)
add_library(fuzzing_support OBJECT EXCLUDE_FROM_ALL ${fuzz_support_sources})
target_include_directories(fuzzing_support PUBLIC ${PROJECT_SOURCE_DIR}/fuzz)
target_link_libraries(fuzzing_support PUBLIC cofferdam_base)

foreach(module IN LISTS modules_above)
  file(GLOB_RECURSE targets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fuzz/${module}/*.cpp)
  foreach(path IN LISTS targets)
    get_filename_component(name ${path} NAME_WE)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${path})
    target_link_libraries(fuzz_${name} PRIVATE cofferdam_${module} fuzzing_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endforeach()
