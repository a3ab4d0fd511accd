file(GLOB shape_readers CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(amx_mfu_tools PRIVATE ${shape_readers})
