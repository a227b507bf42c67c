# The cofferdam program.

set_property(SOURCE src/base/os/environment.cpp PROPERTY COMPILE_DEFINITIONS COFFERDAM_VERSION="${PROJECT_VERSION}")
cofferdam_embed(config preset_files ${PROJECT_SOURCE_DIR}/presets)

# src/MODULE/filters/main.cpp prints the seccomp filters that the module includes as NAME.inc.
function(cofferdam_filters module name)
  add_executable(compile_${name} src/${module}/filters/main.cpp)
  target_include_directories(compile_${name} PRIVATE src)
  target_link_libraries(compile_${name} PRIVATE seccomp)
  add_custom_command(OUTPUT ${generated}/${name}.inc COMMAND compile_${name} ${generated}/${name}.inc
                     DEPENDS compile_${name})
  add_custom_target(${name} DEPENDS ${generated}/${name}.inc)
  add_dependencies(cofferdam_${module} ${name})
endfunction()

cofferdam_filters(base worker_filters)
set_property(SOURCE src/base/worker/confinement.cpp PROPERTY INCLUDE_DIRECTORIES ${generated})
if(COFFERDAM_SANITIZE)
  target_compile_definitions(compile_worker_filters PRIVATE COFFERDAM_SANITIZED)
endif()
cofferdam_filters(sandbox seccomp_filters)
target_include_directories(cofferdam_sandbox PRIVATE ${generated})

# src/cli/commands/NAME.cpp defines `Command NAME_command()`; this lists them all.
file(GLOB command_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/commands/*.cpp)
foreach(path IN LISTS command_files)
  get_filename_component(name ${path} NAME_WE)
  string(APPEND declarations "Command ${name}_command();\n")
  string(APPEND calls "  commands.push_back(${name}_command());\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/commands.cpp @ONLY CONTENT [[
#include "cli/command.hpp"
namespace cofferdam::cli {
@declarations@
std::vector<Command> all_commands() {
  std::vector<Command> commands;
@calls@  return commands;
}
}
]])
target_sources(cofferdam_cli PRIVATE ${generated}/commands.cpp)

add_executable(cofferdam src/cli/main.cpp)
target_link_libraries(cofferdam PRIVATE cofferdam_cli)
cofferdam_use_stubs(cofferdam)
if(COFFERDAM_STATIC_LIBRARIES AND NOT COFFERDAM_SANITIZE)
  target_link_options(cofferdam PRIVATE -static-libstdc++ -static-libgcc ${pack_relocations})
  # The linker keeps the first copy of a template. With the lowest module first, a start pages in less of the program.
  list(TRANSFORM modules_above REPLACE "(.+)" "$<TARGET_FILE:cofferdam_\\1>" OUTPUT_VARIABLE lowest_first)
  target_link_options(cofferdam PRIVATE LINKER:--whole-archive ${lowest_first} LINKER:--no-whole-archive)
endif()

include(cmake/StaticProbe.cmake OPTIONAL)
