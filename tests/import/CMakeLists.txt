amx_mfu_python_test(import_logs test_logs.py)
amx_mfu_python_test(import_pytorch test_pytorch.py LABELS slow)
