foreach(name report browser)
    amx_mfu_python_test(html_${name} test_${name}.py)
endforeach()
