find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name isolate sweep old_results)
        add_test(NAME sweep_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(sweep_${name} PROPERTIES LABELS sweep TIMEOUT 600 ENVIRONMENT
            "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
    endforeach()
endif()
