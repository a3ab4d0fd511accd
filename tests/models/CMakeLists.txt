find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name configs shapes transformers)
        add_test(NAME models_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(models_${name} PROPERTIES LABELS models TIMEOUT 1200 ENVIRONMENT
            "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
    endforeach()
    set_tests_properties(models_transformers PROPERTIES LABELS "models;slow")
endif()
