# The guest: a small static program, which the module `sandbox` carries as data.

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

file(GENERATE OUTPUT ${generated}/guest.s CONTENT [[
  .section .rodata
  .globl cofferdam_guest_start, cofferdam_guest_end
  .hidden cofferdam_guest_start, cofferdam_guest_end
cofferdam_guest_start:
  .incbin "$<TARGET_FILE:guest>"
cofferdam_guest_end:
  .section .note.GNU-stack, "", %progbits
]])
add_custom_command(OUTPUT ${generated}/guest.o COMMAND ${CMAKE_CXX_COMPILER} -c ${generated}/guest.s -o ${generated}/guest.o
                   DEPENDS guest ${generated}/guest.s)
target_sources(cofferdam_sandbox PRIVATE ${generated}/guest.o)
