# The whole installation is tested by ./run, which is too slow for CTest.
add_test(NAME install_parts COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/test_parts.sh"
         $<TARGET_FILE:amx-mfu> $<TARGET_FILE:amx_shared> "${CMAKE_C_COMPILER}")
set_tests_properties(install_parts PROPERTIES LABELS install TIMEOUT 120)
