file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(onednn_compare STATIC ${sources})
target_link_libraries(onednn_compare PUBLIC llm_tasks PRIVATE deps::dnnl OpenMP::OpenMP_C m)
amx_mfu_warnings(onednn_compare)
