# Each fuzz_NAME.c is a libFuzzer target. As a test it runs under seeded.c, with any compiler. With
# Clang, building the target libfuzzer_NAME gives the real fuzzer.

# The arguments after NAME are the sources that the real fuzzer instruments.
function(amx_mfu_fuzz name)
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
    amx_mfu_test(fuzz_${name} SOURCES fuzz_${name}.c seeded.c LIBRARIES amx_mfu_tools)
    if(CMAKE_C_COMPILER_ID MATCHES Clang)
        set(fuzzer libfuzzer_${name})
        add_executable(${fuzzer} EXCLUDE_FROM_ALL fuzz_${name}.c ${ARGN})
        # clang-tidy 14 misreads va_start in a file that has two compile commands.
        set_target_properties(${fuzzer} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
        target_include_directories(${fuzzer} PRIVATE "${PROJECT_SOURCE_DIR}")
        target_compile_definitions(${fuzzer} PRIVATE _GNU_SOURCE)
        target_compile_options(${fuzzer} PRIVATE -fsanitize=fuzzer,address,undefined
                                                 -fno-sanitize-recover=all)
        target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer,address,undefined)
    endif()
endfunction()

amx_mfu_fuzz(numbers tools/cli/numbers.c tools/report/text.c)
amx_mfu_fuzz(machine tools/timing/machine.c tools/timing/parameters.c tools/report/text.c)
if(TARGET libfuzzer_machine)
    target_include_directories(libfuzzer_machine PRIVATE "${PROJECT_BINARY_DIR}/tools/timing")
    target_link_libraries(libfuzzer_machine PRIVATE timing deps::jsonc)
endif()
amx_mfu_fuzz(points tools/validate/points.c tools/validate/csv.c tools/report/text.c
             tools/report/text_file.c)
if(TARGET libfuzzer_points)
    target_link_libraries(libfuzzer_points PRIVATE timing)
endif()
amx_mfu_fuzz(events tools/machine/counters_events.c tools/report/text.c)
amx_mfu_fuzz(trace tools/trace/reader.c tools/trace/translate.c tools/report/text.c)
target_link_libraries(fuzz_trace PRIVATE tracing_host)

file(GLOB more CONFIGURE_DEPENDS *.cmake)
foreach(file IN LISTS more)
    include("${file}")
endforeach()
