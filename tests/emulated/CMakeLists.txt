# The emulator's self-tests, for `tools/emulate --program`. On the host they check their own scalar
# references against whichever units it has, and skip the rest.

find_package(Threads REQUIRED)

add_library(emulator_selftest STATIC selftest.c)
target_link_libraries(emulator_selftest PUBLIC deps::cmocka Threads::Threads)

add_custom_target(selftests)
foreach(name amx avx512 edges onednn)
    amx_mfu_test(selftest_${name} SOURCES selftest_${name}.c LIBRARIES emulator_selftest
                 LABELS selftest)
    add_dependencies(selftests selftest_${name})
endforeach()
target_link_libraries(selftest_onednn PRIVATE deps::dnnl OpenMP::OpenMP_C)

# What `run` needs of every build.
add_custom_target(emulated_programs)
add_dependencies(emulated_programs amx-mfu amx_tests)

add_library(three_cpus MODULE three_cpus.c)
target_compile_definitions(three_cpus PRIVATE _GNU_SOURCE)
set_target_properties(three_cpus PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
amx_mfu_warnings(three_cpus)

# The guest's init. tools/emulate builds its own copy; this one is for the warnings and the linter.
add_library(emulator_relay OBJECT "${PROJECT_SOURCE_DIR}/tools/emulator/relay.c")
amx_mfu_warnings(emulator_relay)

# test_emulate_guest.py is not here, since it downloads and builds the emulator.
amx_mfu_python_test(emulate_host test_emulate_host.py)
