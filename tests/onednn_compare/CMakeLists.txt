amx_mfu_test(test_onednn_providers SOURCES test_onednn_providers.c
    LIBRARIES onednn_compare provider_checks)

# oneDNN takes one ISA cap for the life of a process.
foreach(isa avx512 avx2 generic)
    add_test(NAME test_onednn_providers_${isa} COMMAND test_onednn_providers ${isa})
    set_tests_properties(test_onednn_providers_${isa} PROPERTIES
        LABELS onednn_compare TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()
