file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(llm_tasks STATIC ${sources})
target_include_directories(llm_tasks PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(llm_tasks PUBLIC amx PRIVATE OpenMP::OpenMP_C m)
amx_mfu_warnings(llm_tasks)
# `omp simd` is only a hint here, but Clang warns where it does not follow one.
target_compile_options(llm_tasks PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
