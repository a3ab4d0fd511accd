# Keeps the process to one OpenMP runtime. Two would each start a team and pin it to the same cores.
#
# LLVM's runtime (and Intel's, its twin) also has GNU's entry points, but not the other way round.
# So we link the runtime that oneDNN loads, except for Clang with a oneDNN on GNU's: there LLVM's
# serves both.

# Defines OpenMP::OpenMP_C with the compiler's own runtime.
function(amx_mfu_find_openmp)
    set(prefix "${AMX_MFU_DEPS}/libomp")
    if(TARGET OpenMP::OpenMP_C)
        return()
    elseif(CMAKE_C_COMPILER_ID MATCHES Clang AND EXISTS "${prefix}/lib/libomp.so")
        # tools/run installed this for a Clang that came without a runtime.
        add_library(OpenMP::OpenMP_C INTERFACE IMPORTED)
        set_target_properties(OpenMP::OpenMP_C PROPERTIES
            INTERFACE_COMPILE_OPTIONS -fopenmp
            INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
            INTERFACE_LINK_LIBRARIES "${prefix}/lib/libomp.so;-pthread")
    else()
        find_package(OpenMP REQUIRED COMPONENTS C)
    endif()
endfunction()

# Sets OUT to the path of the OpenMP runtime that LIBRARY loads.
function(_openmp_runtime_of out library)
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env LC_ALL=C ldd "${library}"
                    OUTPUT_VARIABLE loaded ERROR_VARIABLE loaded)
    if(NOT loaded MATCHES "\t(lib(gomp|omp|iomp5)[^ \n]*) => ([^\n]*)")
        message(FATAL_ERROR "${library} loads no shared OpenMP runtime:\n${loaded}")
    elseif(CMAKE_MATCH_3 STREQUAL "not found")
        message(FATAL_ERROR "${library} needs ${CMAKE_MATCH_1}, which was not found. "
                            "Add its folder to LD_LIBRARY_PATH for the build.")
    endif()
    string(REGEX REPLACE " \\(0x[0-9a-f]+\\)$" "" path "${CMAKE_MATCH_3}")
    cmake_path(NORMAL_PATH path)
    set(${out} "${path}" PARENT_SCOPE)
endfunction()

# Makes the name libgomp.so.1 lead to RUNTIME, and sets OUT to the link items that do it.
#
# oneDNN's own RPATH would find the real libgomp. So the program asks for that name first, through
# an empty stub that lends it at link time, and finds a symbolic link at the head of its RPATH.
function(_openmp_stand_in_for_gnu out runtime)
    set(folder "${PROJECT_BINARY_DIR}/openmp")
    set(stub "${folder}/libgomp-name.so")
    file(MAKE_DIRECTORY "${folder}")
    file(CREATE_LINK "${runtime}" "${folder}/libgomp.so.1" SYMBOLIC)
    if(NOT EXISTS "${stub}")
        execute_process(COMMAND "${CMAKE_C_COMPILER}" -shared -nostdlib -x c /dev/null
                                -Wl,-soname,libgomp.so.1 -o "${stub}"
                        COMMAND_ERROR_IS_FATAL ANY)
    endif()
    set_property(TARGET OpenMP::OpenMP_C PROPERTY INTERFACE_LINK_OPTIONS
                 "LINKER:-rpath,${folder}" "-L${folder}")
    set(${out} "-Wl,--push-state,--no-as-needed,-lgomp-name,--pop-state" PARENT_SCOPE)
endfunction()

# Points OpenMP::OpenMP_C at a runtime that LIBRARY will use too.
function(amx_mfu_share_openmp_with library)
    _openmp_runtime_of(runtime "${library}")
    # The name does not tell: conda can make libgomp.so.1 a link to LLVM's runtime.
    file(STRINGS "${runtime}" has_llvm_interface REGEX "^__kmpc_fork_call$" LIMIT_COUNT 1)
    set_property(TARGET OpenMP::OpenMP_C PROPERTY INTERFACE_LINK_OPTIONS "")

    set(stand_in "")
    if(NOT has_llvm_interface AND NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
        get_target_property(own OpenMP::OpenMP_C INTERFACE_LINK_LIBRARIES)
        list(FILTER own INCLUDE REGEX "/lib(omp|iomp5)\\.so[^/]*$")
        if(NOT own)
            message(FATAL_ERROR "This compiler has no shared libomp to share with oneDNN. Use GCC.")
        endif()
        list(GET own 0 runtime)
        _openmp_stand_in_for_gnu(stand_in "${runtime}")
    endif()
    set_property(TARGET OpenMP::OpenMP_C PROPERTY INTERFACE_LINK_LIBRARIES
                 ${stand_in} "${runtime}" -pthread)
    message(STATUS "OpenMP runtime: ${runtime}")
endfunction()
