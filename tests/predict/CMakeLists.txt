amx_mfu_test(predict_sample SOURCES test_sample.c LIBRARIES amx_mfu_tools)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME predict_command
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_predict.py")
    set(environment "AMX_MFU=$<TARGET_FILE:amx-mfu>" "AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>"
                    "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
    set_tests_properties(predict_command PROPERTIES
        LABELS predict TIMEOUT 600 ENVIRONMENT "${environment}")
endif()
