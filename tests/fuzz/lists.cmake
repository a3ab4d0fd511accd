amx_mfu_fuzz(lists tools/models/sizes.c tools/machine/placement.c tools/report/text.c)
if(TARGET libfuzzer_lists)
    target_link_libraries(libfuzzer_lists PRIVATE llm_tasks deps::hwloc m)
endif()
