amx_mfu_fuzz(grid tools/sweep/grid_file.c tools/import/lines.c tools/report/text.c)
amx_mfu_fuzz(results tools/report/result_file_read.c tools/report/result_file_merge.c
    tools/report/record.c tools/report/text.c)
foreach(name grid results)
    if(TARGET libfuzzer_${name})
        target_link_libraries(libfuzzer_${name} PRIVATE amx_mfu_tools)
    endif()
endforeach()
