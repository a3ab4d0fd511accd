foreach(name configs shapes)
    amx_mfu_python_test(models_${name} test_${name}.py)
endforeach()
amx_mfu_python_test(models_transformers test_transformers.py LABELS slow)
