# Installs the libraries and headers, with a CMake package and a pkg-config file that can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/amx")
install(TARGETS amx amx_shared EXPORT amx INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/amx TYPE INCLUDE)
install(EXPORT amx NAMESPACE amx:: FILE amx-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(amx-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES package/amx-config.cmake "${CMAKE_CURRENT_BINARY_DIR}/amx-config-version.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(package/amx.pc.in amx.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/amx.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
