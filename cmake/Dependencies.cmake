# Defines deps::dnnl, deps::hwloc, deps::jsonc, deps::cmocka and OpenMP::OpenMP_C, as far as the
# options need them. What tools/run has installed comes before the system's.

set(AMX_MFU_DEPS "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH "Where tools/run installs dependencies")

# Defines the imported target deps::NAME from a header and a library.
function(amx_mfu_import name header library debian_package)
    find_path(${name}_INCLUDE_DIR ${header} HINTS "${AMX_MFU_DEPS}/libs/include")
    find_library(${name}_LIBRARY ${library} HINTS "${AMX_MFU_DEPS}/libs/lib")
    if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
        message(FATAL_ERROR "${library} was not found. Run tools/run, or install ${debian_package}.")
    endif()
    add_library(deps::${name} UNKNOWN IMPORTED)
    set_target_properties(deps::${name} PROPERTIES
        IMPORTED_LOCATION "${${name}_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/OpenMPRuntime.cmake")
amx_mfu_find_openmp()

if(AMX_MFU_TOOLS)
    include("${CMAKE_CURRENT_LIST_DIR}/OneDNN.cmake")
    amx_mfu_find_onednn(onednn_include_dir onednn_library)
    add_library(deps::dnnl SHARED IMPORTED)
    set_target_properties(deps::dnnl PROPERTIES
        IMPORTED_LOCATION "${onednn_library}"
        INTERFACE_INCLUDE_DIRECTORIES "${onednn_include_dir}"
        INTERFACE_LINK_LIBRARIES OpenMP::OpenMP_C)
    amx_mfu_share_openmp_with("${onednn_library}")

    amx_mfu_import(hwloc hwloc.h hwloc libhwloc-dev)
    amx_mfu_import(jsonc json-c/json.h json-c libjson-c-dev)

    # RPATH, unlike RUNPATH, outranks LD_LIBRARY_PATH and holds for indirect dependencies too, so
    # neither a cluster's modules nor a sanitizer can bring in another oneDNN or an older libstdc++.
    add_link_options(LINKER:--disable-new-dtags)
endif()

if(AMX_MFU_TESTS)
    amx_mfu_import(cmocka cmocka.h cmocka libcmocka-dev)
endif()
