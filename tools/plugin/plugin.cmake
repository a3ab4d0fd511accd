# Plug-ins: see docs/plugins.md.
set(plugin "${CMAKE_CURRENT_LIST_DIR}")
# A microkernel runs inside the library's driver.
set_source_files_properties("${plugin}/microkernel.c" PROPERTIES
    INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/amx")
target_link_libraries(amx_mfu_tools PUBLIC ${CMAKE_DL_LIBS})
target_link_options(amx_mfu_tools INTERFACE "LINKER:--dynamic-list=${plugin}/exports.list")
# The command carries the headers, so it can compile a plug-in wherever it is installed.
amx_mfu_embed(embedded/plugin_headers.inc "${plugin}/include/*.h")
