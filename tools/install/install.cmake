# What `cmake --install` takes of the command.
if(NOT AMX_MFU_INSTALL)
    return()
endif()
include(GNUInstallDirs)

# So that a build of the command alone can be installed.
add_dependencies(amx-mfu amx_shared)

# install(TARGETS) would pad the built program's RPATH with empty entries, which stand for the
# current folder. So it has the installed path too, and bundle.cmake cuts the others away.
set(bundle_dir "${CMAKE_INSTALL_LIBDIR}/amx-mfu")
file(RELATIVE_PATH bundle_from_bin "${CMAKE_INSTALL_FULL_BINDIR}"
     "${CMAKE_INSTALL_FULL_LIBDIR}/amx-mfu")
set_property(TARGET amx-mfu APPEND PROPERTY BUILD_RPATH "$ORIGIN/${bundle_from_bin}")
set_target_properties(amx_shared PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/amx-mfu")
install(PROGRAMS $<TARGET_FILE:amx-mfu> TYPE BIN)
configure_file("${CMAKE_CURRENT_LIST_DIR}/bundle.cmake.in" bundle.cmake @ONLY)
install(SCRIPT "${CMAKE_CURRENT_BINARY_DIR}/bundle.cmake")

file(GLOB plugin_headers "${PROJECT_SOURCE_DIR}/tools/plugin/include/amx_mfu_*.h")
install(FILES ${plugin_headers} TYPE INCLUDE)
install(FILES "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" "${PROJECT_SOURCE_DIR}/examples" TYPE DOC)
