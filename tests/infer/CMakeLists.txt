amx_mfu_python_test(infer_command test_command.py)

# A sanitizer makes a real model take minutes, and the quick test runs the same code.
if(NOT AMX_MFU_SANITIZE)
    add_test(NAME infer_against_transformers
             COMMAND bash -c [[test -n "$AMX_MFU_TEST_SLOW" || exit 77; exec "$@"]] --
                     "${PROJECT_SOURCE_DIR}/tools/reference-python"
                     "${CMAKE_CURRENT_SOURCE_DIR}/against_transformers.py")
    set_tests_properties(infer_against_transformers PROPERTIES
        LABELS "infer;slow" TIMEOUT 1800 SKIP_RETURN_CODE 77 ENVIRONMENT
        "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=;OMP_WAIT_POLICY=passive;REFERENCE_PATH=${PROJECT_SOURCE_DIR}/tests/tools:${PROJECT_SOURCE_DIR}/tools")
endif()
