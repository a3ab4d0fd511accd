amx_mfu_test(peers_brgemm SOURCES test_brgemm.c LIBRARIES llm_tasks OpenMP::OpenMP_C)

amx_mfu_python_test(peers_absent test_absent.py)
amx_mfu_python_test(peers_real test_real.py LABELS slow)
