find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME surroundings
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_surroundings.py")
    set_tests_properties(surroundings PROPERTIES TIMEOUT 600 ENVIRONMENT
        "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
endif()
