# CPack runs this. dpkg-shlibdeps cannot see what is loaded on first use, so it is shown a library that calls the
# same functions, and gives the packages and the least versions that have them.

# In a cross build, this and CPack's own call of dpkg-shlibdeps ask the sysroot's packages.
if(CPACK_COFFERDAM_SYSROOT)
  set(ENV{DEB_HOST_ARCH} ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
  set(ENV{DPKG_ADMINDIR} ${CPACK_COFFERDAM_SYSROOT}/var/lib/dpkg)
  set(folders -l${CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS})
endif()

file(STRINGS ${CPACK_COFFERDAM_GENERATED}/stubs.cpp rows REGEX "^COFFERDAM_STUBS")
list(TRANSFORM rows REPLACE ".*\"(.*)\".*" ".quad \\1\n")
set(work ${CPACK_COFFERDAM_GENERATED}/depends)
file(WRITE ${work}/calls.s ".data\n" ${rows})
file(WRITE ${work}/debian/control "")
list(TRANSFORM CPACK_COFFERDAM_LIBRARIES REPLACE ".*:" "" OUTPUT_VARIABLE paths)
execute_process(COMMAND ${CPACK_COFFERDAM_COMPILER} -shared -nostdlib -Wl,--as-needed,-z,noexecstack calls.s ${paths} -o calls.so
                WORKING_DIRECTORY ${work} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND dpkg-shlibdeps ${folders} -O calls.so OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE
                WORKING_DIRECTORY ${work} COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" ", " found "${found}")
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")
