# Turns each folder of src/ into a library.

set(modules_above "")
set(generated ${CMAKE_BINARY_DIR}/generated)
# These have no inner loop, and -O1 compiles them in three quarters of the time.
set(cold_modules alerts assess batch cli config engine fleet gate kube run service)

# Writes a source file that defines cofferdam::MODULE::FUNCTION(), which returns every file under FOLDER.
function(cofferdam_embed module function folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  set(rows "")
  foreach(name IN LISTS files)
    file(READ ${folder}/${name} hex HEX)
    string(LENGTH "${hex}" digits)
    math(EXPR size "${digits} / 2")
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND rows "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
  endforeach()
  set(source ${generated}/${module}_${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/embedded.hpp"
namespace cofferdam::@module@ {
EmbeddedFiles @function@() {
  return {{
@rows@  }};
}
}
]])
  target_sources(cofferdam_${module} PRIVATE ${source})
endfunction()

# scripts/check-layers reads these calls, and holds the includes to them.
function(cofferdam_folders module)
  foreach(folder IN LISTS ARGN)
    if(NOT IS_DIRECTORY ${PROJECT_SOURCE_DIR}/src/${module}/${folder})
      message(FATAL_ERROR "src/${module} has no folder ${folder}")
    endif()
  endforeach()
endfunction()

function(cofferdam_row)
  set(modules ${modules_above})
  foreach(module IN LISTS ARGN)
    set(folder ${PROJECT_SOURCE_DIR}/src/${module})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
    if(NOT sources)
      continue()
    endif()
    add_library(cofferdam_${module} STATIC ${sources})
    target_include_directories(cofferdam_${module} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(cofferdam_${module} PUBLIC ${${module}_libraries})
    if(module IN_LIST cold_modules)
      target_compile_options(cofferdam_${module} PRIVATE $<$<CONFIG:Release>:-O1>)
    endif()
    # Their libraries have static constructors, which would come into the guest with any file compiled beside them.
    list(FILTER sources INCLUDE REGEX "/(http/|toml_)parser\\.cpp$")
    set_property(SOURCE ${sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
    foreach(above IN LISTS modules_above)
      target_link_libraries(cofferdam_${module} PUBLIC cofferdam_${above})
    endforeach()
    file(GLOB assets CONFIGURE_DEPENDS ${folder}/assets/*)
    if(assets)
      cofferdam_embed(${module} assets ${folder}/assets)
    endif()
    list(APPEND modules ${module})
  endforeach()
  set(modules_above ${modules} PARENT_SCOPE)
endfunction()
