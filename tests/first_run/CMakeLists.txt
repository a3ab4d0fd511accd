amx_mfu_test(first_run_parts SOURCES test_parts.c LIBRARIES amx_mfu_tools)
amx_mfu_test(first_run_steps SOURCES test_steps.c "${PROJECT_SOURCE_DIR}/tools/cli/providers.c"
             LIBRARIES amx_mfu_tools onednn_compare)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME first_run_command
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_command.py")
    set_tests_properties(first_run_command PROPERTIES TIMEOUT 600 ENVIRONMENT
        "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
endif()
