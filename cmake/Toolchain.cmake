# Language level, warnings, hardening and build speed.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -D_FORTIFY_SOURCE=2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT DEFINED CACHE{CMAKE_UNITY_BUILD_BATCH_SIZE})
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 48)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-missing-field-initializers
                    -fstack-protector-strong -fstack-clash-protection -fvisibility=hidden
                    -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports these wrongly in inlined std::string, std::optional and std::variant code.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # A unity build includes source files, which this warning takes for headers.
  add_compile_options(-Wno-subobject-linkage)
else()
  # libstdc++ 12 calls a function that it has itself deprecated.
  add_compile_options(-Wno-deprecated-declarations -Wno-missing-designated-field-initializers)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  add_compile_options(-fcf-protection=full)
  # Debian 12's linker does this for no other processor.
  set(pack_relocations $<$<CONFIG:Release>:-Wl,-z,pack-relative-relocs>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  add_compile_options(-mbranch-protection=standard)
endif()
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections)

if(COFFERDAM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(CheckPIESupported)
check_pie_supported()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
