amx_mfu_fuzz(log tools/import/lines.c tools/import/log.c tools/import/scan.c tools/import/tally.c
    tools/import/from_onednn.c tools/import/from_openvino.c tools/import/from_llama_bench.c
    tools/measure/stats.c tools/validate/csv.c tools/report/record.c tools/report/text.c)
if(TARGET libfuzzer_log)
    target_link_libraries(libfuzzer_log PRIVATE deps::jsonc m)
endif()
