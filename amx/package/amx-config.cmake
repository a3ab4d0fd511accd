# find_package(amx) gives amx::amx, the static library, and amx::shared.
include(CMakeFindDependencyMacro)

if(NOT CMAKE_C_COMPILER_LOADED)
    enable_language(C)
endif()
find_dependency(OpenMP COMPONENTS C)
include("${CMAKE_CURRENT_LIST_DIR}/amx-targets.cmake")
