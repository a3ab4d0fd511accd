file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(onednn_compare STATIC ${sources})
target_link_libraries(onednn_compare PUBLIC llm_tasks PRIVATE deps::dnnl OpenMP::OpenMP_C m)
amx_mfu_warnings(onednn_compare)
# `omp simd` is only a hint here, but Clang warns where it does not follow one.
target_compile_options(onednn_compare PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)

file(STRINGS "${onednn_include_dir}/oneapi/dnnl/dnnl_config.h" has_ukernel
     REGEX "^#define DNNL_EXPERIMENTAL_UKERNEL")
if(has_ukernel)
    target_compile_definitions(onednn_compare INTERFACE AMX_MFU_UKERNEL)
endif()
