amx_mfu_test(tune_search SOURCES test_search.c LIBRARIES amx_mfu_tools)
amx_mfu_test(tune_file SOURCES test_file.c LIBRARIES amx_mfu_tools)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name tune compare)
        add_test(NAME tune_command_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(tune_command_${name} PROPERTIES LABELS tune TIMEOUT 600 ENVIRONMENT
            "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
    endforeach()
endif()
