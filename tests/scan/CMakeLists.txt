# Python cannot load a module that was built with a sanitizer.
if(NOT AMX_MFU_SANITIZE)
    add_library(scan_mixer MODULE mixer.c)
    target_link_libraries(scan_mixer PRIVATE amx)
    amx_mfu_warnings(scan_mixer)
    add_test(NAME scan_against_mambapy
             COMMAND bash -c [[test -n "$AMX_MFU_TEST_SLOW" || exit 77; exec "$@"]] --
                     "${PROJECT_SOURCE_DIR}/tools/reference-python"
                     "${CMAKE_CURRENT_SOURCE_DIR}/against_mambapy.py" $<TARGET_FILE:scan_mixer>)
    set_tests_properties(scan_against_mambapy PROPERTIES
        LABELS "scan;slow" TIMEOUT 1800 SKIP_RETURN_CODE 77)
endif()

amx_mfu_python_test(scan_command test_command_scan.py)
