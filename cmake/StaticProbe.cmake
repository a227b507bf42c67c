# cofferdam-probe: the probe and the witness as one static program.

# The sanitizers' runtimes cannot be linked statically.
if(COFFERDAM_SANITIZE)
  return()
endif()

add_executable(cofferdam-probe src/cli/probe_main.cpp)
target_include_directories(cofferdam-probe PRIVATE src)
# With the property set, CMake would add -pie, which undoes -static-pie.
set_property(TARGET cofferdam-probe PROPERTY POSITION_INDEPENDENT_CODE)
target_compile_options(cofferdam-probe PRIVATE -fPIE)
set_target_properties(cofferdam-probe PROPERTIES UNITY_BUILD OFF)

# The archives are named as files, so that the shared libraries of their modules do not come along. In a unity
# build their objects also hold code that needs Z3 and the like; --gc-sections drops it before that matters.
foreach(module cli gate secrets net base)
  add_dependencies(cofferdam-probe cofferdam_${module})
  target_link_libraries(cofferdam-probe PRIVATE $<TARGET_FILE:cofferdam_${module}>)
endforeach()
target_link_libraries(cofferdam-probe PRIVATE boost_json boost_url boost_container ssl crypto re2 z zstd brotlidec
                                              brotlicommon nettle Threads::Threads)
target_link_options(cofferdam-probe PRIVATE -static-pie -s)
