# cofferdam_use_stubs(PROGRAM): the program loads each shared library on first use; see src/base/library/library.hpp.

# The stubs are written for two processors. Elsewhere the libraries are loaded at the start.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
  function(cofferdam_use_stubs program)
  endfunction()
  return()
endif()

list(TRANSFORM modules_above PREPEND cofferdam_ OUTPUT_VARIABLE module_targets)
list(TRANSFORM module_targets REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE archives)
add_custom_command(OUTPUT ${generated}/stubs.cpp DEPENDS ${module_targets} ${PROJECT_SOURCE_DIR}/cmake/list-imports
                   COMMAND ${PROJECT_SOURCE_DIR}/cmake/list-imports ${archives} -- ${shared_libraries} > ${generated}/stubs.new
                   COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/stubs.new ${generated}/stubs.cpp)
add_library(stubs OBJECT ${generated}/stubs.cpp)
target_include_directories(stubs PRIVATE src)

function(cofferdam_use_stubs program)
  set_property(TARGET ${program} PROPERTY COFFERDAM_STUBS ON)
  target_link_libraries(${program} PRIVATE stubs)
endfunction()
