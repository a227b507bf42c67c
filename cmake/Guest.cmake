# What the module `sandbox` carries as data: the guest, a small static program, and a library for gVisor.

get_target_property(sandbox_sources cofferdam_sandbox SOURCES)
set(guest_sources ${sandbox_sources})
list(FILTER guest_sources INCLUDE REGEX "/src/sandbox/(guest|protocol)/")
list(FILTER sandbox_sources EXCLUDE REGEX "/src/sandbox/guest/")
set_property(TARGET cofferdam_sandbox PROPERTY SOURCES ${sandbox_sources})

add_executable(guest src/sandbox/guest/main.cpp ${guest_sources})
add_dependencies(guest cofferdam_net seccomp_filters)
target_include_directories(guest PRIVATE src ${generated})
if(COFFERDAM_SANITIZE)
  target_link_libraries(guest PRIVATE cofferdam_net)
else()
  # As for cofferdam-probe, the archive is named as a file, and what needs other libraries is dropped. The guest
  # looks up no name; wrapping the call keeps libc's resolver out, and would fail the link if it did.
  set_property(TARGET guest PROPERTY POSITION_INDEPENDENT_CODE)
  target_compile_options(guest PRIVATE -fPIE $<$<CONFIG:Release>:-Os>)
  target_link_libraries(guest PRIVATE $<TARGET_FILE:cofferdam_net> $<TARGET_FILE:cofferdam_base> boost_json boost_container)
  target_link_options(guest PRIVATE -static-pie -s -Wl,--wrap=getaddrinfo ${pack_relocations})
endif()

add_library(preload MODULE src/sandbox/gvisor/preload/main.cpp)
target_compile_options(preload PRIVATE -fno-exceptions -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(preload PRIVATE -nostdlib -s -fno-sanitize=all)

foreach(carried guest preload)
  file(GENERATE OUTPUT ${generated}/${carried}.s CONTENT "
  .section .rodata
  .globl cofferdam_${carried}_start, cofferdam_${carried}_end
  .hidden cofferdam_${carried}_start, cofferdam_${carried}_end
cofferdam_${carried}_start:
  .incbin \"$<TARGET_FILE:${carried}>\"
cofferdam_${carried}_end:
  .section .note.GNU-stack, \"\", %progbits
")
  add_custom_command(OUTPUT ${generated}/${carried}.o
                     COMMAND ${CMAKE_CXX_COMPILER} -c ${generated}/${carried}.s -o ${generated}/${carried}.o
                     DEPENDS ${carried} ${generated}/${carried}.s)
  target_sources(cofferdam_sandbox PRIVATE ${generated}/${carried}.o)
endforeach()
