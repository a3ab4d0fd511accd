# The examples of docs/extending.md must keep compiling. follow.py builds them in, which is slow.
file(GLOB examples "${PROJECT_SOURCE_DIR}/examples/extending/*.c")
add_library(extending_examples OBJECT ${examples})
target_include_directories(extending_examples PRIVATE "${PROJECT_SOURCE_DIR}/amx")
target_compile_definitions(extending_examples PRIVATE AMX_BACKEND_MODEL)
target_link_libraries(extending_examples PRIVATE llm_tasks OpenMP::OpenMP_C)
amx_mfu_warnings(extending_examples)
