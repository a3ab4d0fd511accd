amx_mfu_test(test_onednn_providers SOURCES test_onednn_providers.c
    LIBRARIES onednn_compare provider_checks)

# oneDNN takes one ISA cap for the life of a process. AVX2, which has no BF16, runs every test.
add_test(NAME test_onednn_avx2 COMMAND test_onednn_providers avx2)
foreach(isa avx512 generic)
    add_test(NAME test_onednn_${isa}
        COMMAND test_onednn_providers ${isa} matmuls_run_on_the_best_unit)
endforeach()
set_tests_properties(test_onednn_avx2 test_onednn_avx512 test_onednn_generic PROPERTIES
    LABELS onednn_compare TIMEOUT 600 SKIP_RETURN_CODE 77)

# A spinning thread would make each of thousands of regions wait for a busy core.
set_tests_properties(test_onednn_providers test_onednn_avx2 PROPERTIES
    ENVIRONMENT OMP_WAIT_POLICY=passive)
