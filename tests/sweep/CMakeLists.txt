foreach(name isolate sweep old_results)
    amx_mfu_python_test(sweep_${name} test_${name}.py)
endforeach()
