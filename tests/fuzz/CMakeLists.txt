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
        target_include_directories(${fuzzer} PRIVATE "${PROJECT_SOURCE_DIR}"
                                                     "${PROJECT_SOURCE_DIR}/amx/include")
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
amx_mfu_fuzz(log tools/import/lines.c tools/import/log.c tools/import/scan.c tools/import/tally.c
    tools/import/from_onednn.c tools/import/from_openvino.c tools/import/from_llama_bench.c
    tools/measure/stats.c tools/validate/csv.c tools/report/record.c tools/report/text.c)
if(TARGET libfuzzer_log)
    target_link_libraries(libfuzzer_log PRIVATE deps::jsonc m)
endif()
amx_mfu_fuzz(safetensors tools/infer/safetensors.c tools/report/text.c)
if(TARGET libfuzzer_safetensors)
    target_link_libraries(libfuzzer_safetensors PRIVATE deps::jsonc m)
endif()
amx_mfu_fuzz(tokens tools/infer/tokens.c tools/import/lines.c tools/report/text.c)
amx_mfu_fuzz(lists tools/models/sizes.c tools/machine/placement.c tools/report/text.c)
if(TARGET libfuzzer_lists)
    target_link_libraries(libfuzzer_lists PRIVATE llm_tasks deps::hwloc m)
endif()
amx_mfu_fuzz(shapes tools/shapes/shapes.c tools/shapes/from_benchdnn.c tools/shapes/from_table.c
    tools/validate/csv.c tools/report/text.c tools/report/text_file.c)
amx_mfu_fuzz(config tools/models/config.c tools/models/families.c tools/models/keys.c
    tools/models/layers.c tools/models/mixers.c tools/models/sizes.c tools/report/text.c
    tools/report/text_file.c llm_tasks/count.c llm_tasks/lower.c llm_tasks/problem.c
    llm_tasks/task.c)
if(TARGET libfuzzer_config)
    target_include_directories(libfuzzer_config PRIVATE "${PROJECT_BINARY_DIR}/tools/embedded")
    target_link_libraries(libfuzzer_config PRIVATE llm_tasks deps::jsonc m)
endif()
amx_mfu_fuzz(words tools/plugin/words.c tools/report/text.c)
amx_mfu_fuzz(grid tools/sweep/grid_file.c tools/import/lines.c tools/report/text.c)
amx_mfu_fuzz(results tools/report/result_file_read.c tools/report/result_file_merge.c
    tools/report/record.c tools/report/text.c)
if(TARGET libfuzzer_results)
    target_link_libraries(libfuzzer_results PRIVATE llm_tasks deps::jsonc m)
endif()
amx_mfu_fuzz(tuning amx/core/tuning_file.c amx/core/tuning.c tools/report/text.c)
if(TARGET libfuzzer_tuning)
    target_include_directories(libfuzzer_tuning PRIVATE "${PROJECT_SOURCE_DIR}/amx")
    target_link_libraries(libfuzzer_tuning PRIVATE amx OpenMP::OpenMP_C m)
endif()
amx_mfu_fuzz(cgroup tools/machine/allowance.c tools/machine/sysfile.c tools/report/text.c)
if(TARGET libfuzzer_cgroup)
    target_link_libraries(libfuzzer_cgroup PRIVATE m)
endif()
amx_mfu_fuzz(flags tools/sweep/shard.c tools/infer/order.c tools/cli/command_predict.c
    tools/timing/parameters.c tools/report/text.c)
if(TARGET libfuzzer_flags)
    target_link_libraries(libfuzzer_flags PRIVATE amx_mfu_tools)
endif()
