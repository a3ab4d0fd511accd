amx_mfu_test(tune_search SOURCES test_search.c LIBRARIES amx_mfu_tools)
amx_mfu_test(tune_file SOURCES test_file.c LIBRARIES amx_mfu_tools)

foreach(name tune compare)
    amx_mfu_python_test(tune_command_${name} test_${name}.py)
endforeach()
