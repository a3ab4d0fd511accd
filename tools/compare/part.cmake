file(GLOB compare_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(amx_mfu_tools PRIVATE ${compare_sources})
