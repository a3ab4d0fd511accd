cmake_minimum_required(VERSION 3.21)

# A project that fetches this one keeps its own build type and flags.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type")
    # Line tables are all that a profiler needs, and full debugging data doubles the build's time.
    set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g1" CACHE STRING "C flags of the default build type")
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

project(amx-mfu VERSION 0.1.0 LANGUAGES C)

option(AMX_MFU_TOOLS "Build the amx-mfu command, not only the library" ${PROJECT_IS_TOP_LEVEL})
option(AMX_MFU_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(AMX_MFU_TESTS "Build the tests" OFF)
option(AMX_MFU_WERROR "Treat warnings as errors" "$ENV{AMX_MFU_WERROR}")
set(AMX_MFU_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(AMX_MFU_SANITIZE_LIBRARY "Instrument the library too, which is most of the time" ON)

include(cmake/CompilerFlags.cmake)
include(cmake/Dependencies.cmake)

if(AMX_MFU_SANITIZE_LIBRARY)
    amx_mfu_sanitize()
    add_subdirectory(amx)
else()
    add_subdirectory(amx)
    amx_mfu_sanitize()
endif()

if(AMX_MFU_TOOLS)
    include(cmake/BuildInfo.cmake)
    add_subdirectory(llm_tasks)
    add_subdirectory(onednn_compare)
    add_subdirectory(tools)
endif()

if(AMX_MFU_INSTALL AND PROJECT_IS_TOP_LEVEL)
    include(cmake/Packages.cmake)
endif()

if(AMX_MFU_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
