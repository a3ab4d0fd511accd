find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name report browser)
        add_test(NAME html_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(html_${name} PROPERTIES LABELS html TIMEOUT 600 SKIP_RETURN_CODE 77
                                                     ENVIRONMENT "AMX_MFU=$<TARGET_FILE:amx-mfu>")
    endforeach()
endif()
