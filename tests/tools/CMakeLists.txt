foreach(name allowance explain numbers pages placement report roofs rounds runner split)
    amx_mfu_test(tools_${name} SOURCES test_${name}.c LIBRARIES amx_mfu_tools)
endforeach()
foreach(name counters recount)
    amx_mfu_test(tools_${name} SOURCES test_${name}.c fake_pmu.c LIBRARIES amx_mfu_tools)
endforeach()
set_tests_properties(tools_explain PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
# It looks inside the library's plans.
target_include_directories(tools_split PRIVATE "${PROJECT_SOURCE_DIR}/amx")

# The command, with providers that go wrong on purpose.
add_executable(amx-mfu-faulty "${PROJECT_SOURCE_DIR}/tools/cli/main.c" faulty_providers.c)
target_link_libraries(amx-mfu-faulty PRIVATE amx_mfu_tools)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name command_results command_input command_profiling command_explain command_limits targets)
        add_test(NAME tools_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(tools_${name} PROPERTIES LABELS tools TIMEOUT 600 ENVIRONMENT
            "AMX_MFU=$<TARGET_FILE:amx-mfu>;AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>")
    endforeach()
endif()
