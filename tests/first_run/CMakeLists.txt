amx_mfu_test(first_run_parts SOURCES test_parts.c LIBRARIES amx_mfu_tools)
amx_mfu_test(first_run_steps SOURCES test_steps.c "${PROJECT_SOURCE_DIR}/tools/cli/providers.c"
             LIBRARIES amx_mfu_tools onednn_compare)

amx_mfu_python_test(first_run_command test_command.py)
