# What the tests of every provider share.
add_library(provider_checks STATIC provider_checks.c)
target_link_libraries(provider_checks PUBLIC llm_tasks deps::cmocka OpenMP::OpenMP_C)

amx_mfu_test(test_models SOURCES test_models.c LIBRARIES llm_tasks deps::jsonc)
target_compile_definitions(test_models PRIVATE
    CONFIG_FOLDER="${PROJECT_SOURCE_DIR}/../shared/samples/configs")
amx_mfu_test(test_problem SOURCES test_problem.c LIBRARIES provider_checks)
amx_mfu_test(test_data SOURCES test_data.c LIBRARIES provider_checks)
amx_mfu_test(test_verify SOURCES test_verify.c plain_provider.c LIBRARIES provider_checks)
amx_mfu_test(test_native SOURCES test_native.c LIBRARIES provider_checks)
amx_mfu_test(test_native_memory SOURCES test_native_memory.c LIBRARIES provider_checks)
set_tests_properties(test_native test_native_memory PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
