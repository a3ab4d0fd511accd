find_package(Python3 3.9 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
    return()
endif()

# The arguments after SCRIPT name the tests in it that run; all of them if there are none.
function(plugin_test name script)
    add_test(NAME plugin_${name}
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${script}.py" ${ARGN})
    set_tests_properties(plugin_${name} PROPERTIES LABELS plugin TIMEOUT 600 ENVIRONMENT
        "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
endfunction()

plugin_test(kinds kinds)
plugin_test(faults faults)
plugin_test(examples tutorial Examples)
plugin_test(tutorial tutorial Commands)
set_tests_properties(plugin_tutorial PROPERTIES LABELS "plugin;slow")
