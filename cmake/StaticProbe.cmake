# cofferdam-probe: the probe and the witness as one static program.

# The sanitizers' runtimes cannot be linked statically.
if(COFFERDAM_FUZZ OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

# Debian has no static libfmt, so its few compiled functions are taken from its headers.
file(CONFIGURE OUTPUT ${generated}/static_fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
FMT_BEGIN_NAMESPACE
namespace detail {
template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
}
FMT_END_NAMESPACE
]])

add_executable(cofferdam-probe src/cli/probe_main.cpp ${generated}/static_fmt.cpp)
target_include_directories(cofferdam-probe PRIVATE src)
# With the property set, CMake would add -pie, which undoes -static-pie.
set_property(TARGET cofferdam-probe PROPERTY POSITION_INDEPENDENT_CODE)
target_compile_options(cofferdam-probe PRIVATE -fPIE)
set_target_properties(cofferdam-probe PROPERTIES UNITY_BUILD OFF)

# The archives are named as files, so that the shared libraries of their modules do not come along. In a unity
# build their objects also hold code that needs Z3 and the like; --gc-sections drops it before that matters.
foreach(module cli gate secrets base)
  add_dependencies(cofferdam-probe cofferdam_${module})
  target_link_libraries(cofferdam-probe PRIVATE $<TARGET_FILE:cofferdam_${module}>)
endforeach()
target_link_libraries(cofferdam-probe PRIVATE boost_json boost_url boost_container ssl crypto re2 z zstd brotlidec
                                              brotlicommon Threads::Threads)
target_link_options(cofferdam-probe PRIVATE -static-pie -s)
