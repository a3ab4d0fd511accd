# Finds a oneDNN that is a fair peer. Its own CMake package is not used, since that asks for a C++
# compiler and links the compiler's OpenMP runtime, not the one that the library was built on.

set(ONEDNN_ROOT "$ENV{ONEDNN_ROOT}" CACHE PATH "Install prefix of a oneDNN 3.x built on OpenMP")

# Sets OUT to the value of a macro in one of the headers in INCLUDE_DIR.
function(_onednn_macro out include_dir header macro)
    set(line "")
    # Before 2.0 the headers were not under oneapi/.
    foreach(path "${include_dir}/${header}" "${include_dir}/oneapi/dnnl/${header}")
        if(EXISTS "${path}")
            file(STRINGS "${path}" line REGEX "^#define +${macro} ")
        endif()
    endforeach()
    string(REGEX REPLACE "^#define +${macro} +([A-Za-z0-9_]+).*" "\\1" value "${line}")
    set(${out} "${value}" PARENT_SCOPE)
endfunction()

function(_onednn_check include_dir advice)
    foreach(part MAJOR MINOR PATCH)
        _onednn_macro(${part} "${include_dir}" dnnl_version.h DNNL_VERSION_${part})
    endforeach()
    _onednn_macro(threading "${include_dir}" dnnl_config.h DNNL_CPU_THREADING_RUNTIME)
    set(found "oneDNN ${MAJOR}.${MINOR}.${PATCH} in ${include_dir}")

    if(MAJOR STREQUAL "")
        message(FATAL_ERROR "The oneDNN in ${include_dir} states no version. ${advice}")
    elseif(NOT MAJOR EQUAL 3)
        message(FATAL_ERROR "${found} is not supported: amx-mfu needs 3.x. ${advice}")
    elseif(NOT threading STREQUAL "DNNL_RUNTIME_OMP")
        message(FATAL_ERROR "${found} runs on ${threading}, but must share our OpenMP threads "
                            "(ONEDNN_CPU_RUNTIME=OMP). ${advice}")
    elseif(MINOR LESS 10)
        message(WARNING "${found} is older than 3.10: its weaker AMX matmul will flatter ours.")
    endif()
    message(STATUS "Found ${found}")
endfunction()

# Looks in ONEDNN_ROOT alone when that is set; otherwise in what tools/run installed, then in the
# system. Nothing is cached, so a change of ONEDNN_ROOT takes effect.
function(amx_mfu_find_onednn out_include_dir out_library)
    if(ONEDNN_ROOT)
        set(where PATHS "${ONEDNN_ROOT}" NO_DEFAULT_PATH)
        set(missing "ONEDNN_ROOT=${ONEDNN_ROOT} lacks include/dnnl.h or lib/libdnnl.so.")
        set(advice "Correct ONEDNN_ROOT, or unset it and let tools/run install oneDNN.")
    else()
        set(where HINTS "${AMX_MFU_DEPS}/onednn")
        set(missing "oneDNN was not found.")
        set(advice "Let tools/run install oneDNN, or set ONEDNN_ROOT to your own.")
    endif()
    find_path(dnnl_headers dnnl.h ${where} PATH_SUFFIXES include NO_CACHE)
    find_library(dnnl_shared libdnnl.so ${where} NO_CACHE
                 PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
    if(NOT dnnl_headers OR NOT dnnl_shared)
        message(FATAL_ERROR "${missing} ${advice}")
    endif()
    _onednn_check("${dnnl_headers}" "${advice}")
    set(${out_include_dir} "${dnnl_headers}" PARENT_SCOPE)
    set(${out_library} "${dnnl_shared}" PARENT_SCOPE)
endfunction()
