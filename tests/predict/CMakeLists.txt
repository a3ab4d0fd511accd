amx_mfu_test(predict_sample SOURCES test_sample.c LIBRARIES amx_mfu_tools)

amx_mfu_python_test(predict_command test_predict.py)
