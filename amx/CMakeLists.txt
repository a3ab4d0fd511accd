if(NOT TARGET OpenMP::OpenMP_C)
    find_package(OpenMP REQUIRED COMPONENTS C)
endif()

# One binary runs on any x86-64, so only these files get instruction-set flags: NAME.vec.c is
# compiled once for each back end, and NAME.tile.c for those that have tiles.
file(GLOB plain_sources CONFIGURE_DEPENDS */*.c)
file(GLOB vector_sources CONFIGURE_DEPENDS */*.vec.c)
file(GLOB tile_sources CONFIGURE_DEPENDS */*.tile.c)
list(REMOVE_ITEM plain_sources ${vector_sources} ${tile_sources})

# At -O3, GCC splits the tile loops on their prefetches' conditions, and spills those.
set_source_files_properties(${tile_sources} PROPERTIES
    COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fno-split-loops>)

# `omp simd` is only a hint here, but Clang warns where it does not follow one.
set_source_files_properties(formats/dense.c PROPERTIES
    COMPILE_OPTIONS $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)

function(amx_configure target)
    set_target_properties(${target} PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target} PRIVATE . include)
    target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C)
    # The wrappers say where a multiply and an add fuse; the compiler must not decide.
    target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno)
    # A project that names no build type would get kernels that are not optimised at all.
    target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
    if(COMMAND amx_mfu_warnings)
        amx_mfu_warnings(${target})
    endif()
endfunction()

add_library(amx STATIC ${plain_sources})
add_library(amx::amx ALIAS amx)
amx_configure(amx)
target_include_directories(amx PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(amx PUBLIC m)

function(amx_add_backend name)
    cmake_parse_arguments(PARSE_ARGV 1 backend "" "" "SOURCES;FLAGS")
    string(TOUPPER ${name} upper)
    add_library(amx_${name} OBJECT ${vector_sources} ${backend_SOURCES})
    amx_configure(amx_${name})
    target_compile_definitions(amx_${name} PRIVATE AMX_BACKEND_${upper})
    target_compile_options(amx_${name} PRIVATE ${backend_FLAGS})
    target_sources(amx PRIVATE $<TARGET_OBJECTS:amx_${name}>)
endfunction()

set(avx2 -mavx2 -mfma -mf16c -mpopcnt)
set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
amx_add_backend(generic)
amx_add_backend(avx2 FLAGS ${avx2})
amx_add_backend(avx512 FLAGS ${avx512})
amx_add_backend(avx512bf16 FLAGS ${avx512} -mavx512bf16 -mavx512vbmi -mavx512vbmi2
    SOURCES ${tile_sources})
amx_add_backend(model SOURCES ${tile_sources})
# The tile model again, with no data in its vectors and tiles.
amx_add_backend(dry SOURCES ${tile_sources} FLAGS -DAMX_BACKEND_MODEL)

include(package/Shared.cmake)
if(AMX_MFU_INSTALL)
    include(package/Install.cmake)
endif()
