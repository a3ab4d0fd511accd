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

foreach(name command_results command_input command_profiling command_explain command_limits
        command_sparsity targets)
    amx_mfu_python_test(tools_${name} test_${name}.py)
endforeach()
