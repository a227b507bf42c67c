# The cofferdam program.

set_property(SOURCE src/base/environment.cpp PROPERTY COMPILE_DEFINITIONS COFFERDAM_VERSION="${PROJECT_VERSION}")
cofferdam_embed(config preset_files ${PROJECT_SOURCE_DIR}/presets)
if(COFFERDAM_SANITIZE)
  target_compile_definitions(cofferdam_broker PRIVATE COFFERDAM_SANITIZED)
endif()

add_executable(compile_filters src/sandbox/filters/main.cpp)
target_link_libraries(compile_filters PRIVATE seccomp)
add_custom_command(OUTPUT ${generated}/seccomp_filters.inc COMMAND compile_filters ${generated}/seccomp_filters.inc
                   DEPENDS compile_filters)
add_custom_target(seccomp_filters DEPENDS ${generated}/seccomp_filters.inc)
add_dependencies(cofferdam_sandbox seccomp_filters)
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
if(COFFERDAM_STATIC_LIBRARIES AND NOT COFFERDAM_SANITIZE)
  target_link_options(cofferdam PRIVATE -static-libstdc++ -static-libgcc -Wl,-z,pack-relative-relocs)
endif()

include(cmake/StaticProbe.cmake OPTIONAL)
