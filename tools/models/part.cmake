file(GLOB model_readers CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(amx_mfu_tools PRIVATE ${model_readers})
amx_mfu_embed(embedded/model_defaults.inc "${CMAKE_CURRENT_LIST_DIR}/defaults.json")
