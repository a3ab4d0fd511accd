# What CPack makes of the installed files: a .tar.gz that runs from any folder, and a .deb.

# They need a glibc as new as the compiler's.
if(NOT AMX_MFU_GLIBC)
    execute_process(COMMAND "${CMAKE_C_COMPILER}" -dM -E -include features.h -x c /dev/null
                    OUTPUT_VARIABLE macros)
    string(REGEX MATCH "__GLIBC_MINOR__ ([0-9]+)" _ "${macros}")
    set(AMX_MFU_GLIBC "2.${CMAKE_MATCH_1}" CACHE INTERNAL "")
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME "amx-mfu-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Intel AMX kernels for LLMs, and a tool that measures them")
set(CPACK_PACKAGE_DESCRIPTION "Measures the share of the matrix unit's peak that does useful work,
for each task of an LLM, beside oneDNN. Includes the kernel library.")
set(CPACK_PACKAGE_CONTACT "The amx-mfu maintainers" CACHE STRING "The maintainer of the .deb")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${AMX_MFU_GLIBC})")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc, bash-completion")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
