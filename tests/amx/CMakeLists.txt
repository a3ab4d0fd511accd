find_package(Threads REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(amx_test_support STATIC ${support_sources})
target_link_libraries(amx_test_support PUBLIC amx deps::cmocka OpenMP::OpenMP_C Threads::Threads m)
amx_mfu_warnings(amx_test_support)

# test_NAME.c becomes BUILD/tests/amx_NAME; the target amx_tests builds them all.
add_custom_target(amx_tests)
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
    string(REGEX REPLACE ".*/test_(.*)\\.c$" "amx_\\1" name "${source}")
    amx_mfu_test(${name} SOURCES "${source}" LIBRARIES amx_test_support)
    amx_mfu_warnings(${name})
    add_dependencies(amx_tests ${name})
    # There may be more threads than cores, and then spinning at a barrier only delays it.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endforeach()
# It looks inside the library's plans.
target_include_directories(amx_few_rows PRIVATE "${PROJECT_SOURCE_DIR}/amx")
target_link_options(amx_allocation PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)

add_test(NAME amx_mxfp4_table COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/check_mxfp4_table.sh")
set_tests_properties(amx_mxfp4_table PROPERTIES LABELS amx SKIP_RETURN_CODE 77)

# Sanitizers and unoptimised builds fill any loop with stack traffic.
find_program(AMX_MFU_OBJDUMP objdump)
if(Python3_FOUND AND AMX_MFU_OBJDUMP AND NOT AMX_MFU_SANITIZE AND CMAKE_BUILD_TYPE MATCHES "^Rel")
    add_test(NAME amx_inner_loops
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/inner_loops.py"
                     "${AMX_MFU_OBJDUMP}" "${PROJECT_SOURCE_DIR}/amx/kernels/kernels.def"
                     $<TARGET_OBJECTS:amx_avx512bf16>
             COMMAND_EXPAND_LISTS)
    add_test(NAME amx_peak_loops
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/peak_loops.py"
                     "${AMX_MFU_OBJDUMP}" "${PROJECT_SOURCE_DIR}/amx/kernels/peak.c"
                     "$<FILTER:$<TARGET_OBJECTS:amx>,INCLUDE,/peak[.]c[.]o$>")
    set_tests_properties(amx_inner_loops amx_peak_loops PROPERTIES LABELS amx)
endif()
