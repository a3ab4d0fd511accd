# The optional peers are loaded as the command runs, so the build needs none of them.
file(GLOB peer_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(amx_mfu_tools PRIVATE ${peer_sources})
target_link_libraries(amx_mfu_tools PRIVATE ${CMAKE_DL_LIBS})
set(AMX_MFU_PEERS "${AMX_MFU_DEPS}" CACHE PATH "Where the command looks for the optional peers")
set_source_files_properties("${CMAKE_CURRENT_LIST_DIR}/library.c" PROPERTIES
    COMPILE_DEFINITIONS "AMX_MFU_DEPS=\"${AMX_MFU_PEERS}\"")
