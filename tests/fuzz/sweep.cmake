amx_mfu_fuzz(grid tools/sweep/grid_file.c tools/import/lines.c tools/report/text.c)
amx_mfu_fuzz(results tools/report/result_file_read.c tools/report/result_file_merge.c
    tools/report/record.c tools/report/text.c)
if(TARGET libfuzzer_results)
    target_link_libraries(libfuzzer_results PRIVATE llm_tasks deps::jsonc m)
endif()
