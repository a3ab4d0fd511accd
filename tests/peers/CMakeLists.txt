amx_mfu_test(peers_brgemm SOURCES test_brgemm.c LIBRARIES llm_tasks OpenMP::OpenMP_C)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name absent real)
        add_test(NAME peers_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(peers_${name} PROPERTIES LABELS peers TIMEOUT 1200 ENVIRONMENT
            "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
    endforeach()
    set_tests_properties(peers_real PROPERTIES LABELS "peers;slow")
endif()
