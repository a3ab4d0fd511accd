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
