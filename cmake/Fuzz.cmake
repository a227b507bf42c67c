# fuzz/MODULE/NAME.cpp becomes the libFuzzer target fuzz_NAME.

foreach(module IN LISTS modules_above)
  file(GLOB_RECURSE targets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fuzz/${module}/*.cpp)
  foreach(path IN LISTS targets)
    get_filename_component(name ${path} NAME_WE)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${path})
    target_link_libraries(fuzz_${name} PRIVATE cofferdam_${module})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endforeach()
