# The interface target amx_mfu_build_info, which provides build_info.h. The header is refreshed at
# every build, since a commit or an edit does not rerun CMake.

set(build_info_header "${PROJECT_BINARY_DIR}/generated/build_info.h")
set(write_build_info "${CMAKE_COMMAND}"
    "-DHEADER=${build_info_header}"
    "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}"
    "-DVERSION=${PROJECT_VERSION}"
    "-DCOMPILER=${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
    -P "${CMAKE_CURRENT_LIST_DIR}/WriteBuildInfo.cmake")

# Linters and editors need the header before anything is built.
execute_process(COMMAND ${write_build_info} COMMAND_ERROR_IS_FATAL ANY)
add_custom_target(amx_mfu_refresh_build_info
    COMMAND ${write_build_info}
    BYPRODUCTS "${build_info_header}"
    COMMENT "Reading the commit"
    VERBATIM)

add_library(amx_mfu_build_info INTERFACE)
target_include_directories(amx_mfu_build_info INTERFACE "${PROJECT_BINARY_DIR}/generated")
add_dependencies(amx_mfu_build_info amx_mfu_refresh_build_info)
