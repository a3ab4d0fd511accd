foreach(name calibrate core machine memory points validate)
    amx_mfu_test(timing_${name} SOURCES test_${name}.c LIBRARIES amx_mfu_tools)
endforeach()
string(LENGTH "${AMX_MFU_SANITIZE}" sanitizers) # its commas would split the expression
target_compile_definitions(timing_validate PRIVATE ROOT="${PROJECT_SOURCE_DIR}"
                                                   SANITIZED=$<BOOL:${sanitizers}>)
target_compile_definitions(timing_machine PRIVATE ROOT="${PROJECT_SOURCE_DIR}")
