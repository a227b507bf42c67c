# `cmake --install`, and the .deb that holds the same files.

include(GNUInstallDirs)

install(TARGETS cofferdam)
if(TARGET cofferdam-probe)
  install(TARGETS cofferdam-probe)
endif()

function(cofferdam_install_manual format folder name)
  set(output ${generated}/manual/${name})
  add_custom_command(OUTPUT ${output} DEPENDS cofferdam
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}/manual
                     COMMAND cofferdam manual ${format} > ${output})
  add_custom_target(manual_${format} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()
cofferdam_install_manual(man man/man1 cofferdam.1)
cofferdam_install_manual(bash bash-completion/completions cofferdam)
cofferdam_install_manual(zsh zsh/vendor-completions _cofferdam)
cofferdam_install_manual(fish fish/vendor_completions.d cofferdam.fish)

install(FILES README.md SECURITY.md LICENSE TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY packaging/apparmor schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/cofferdam OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Cofferdam authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "containment runtime for AI agents")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Builds a rootless sandbox, proves from inside that it holds, and only then starts the agent.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
if(TARGET stubs)
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/PackageDepends.cmake)
  set(CPACK_COFFERDAM_GENERATED ${generated})
  set(CPACK_COFFERDAM_COMPILER ${CMAKE_CXX_COMPILER})
  set(CPACK_COFFERDAM_LIBRARIES ${shared_libraries})
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/debian/postinst ${PROJECT_SOURCE_DIR}/packaging/debian/prerm)
set(CPACK_STRIP_FILES ON)
include(CPack)
