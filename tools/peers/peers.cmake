# The optional peers are loaded as the command runs, so the build needs none of them.
target_link_libraries(amx_mfu_tools PRIVATE ${CMAKE_DL_LIBS})
set(AMX_MFU_PEERS "${AMX_MFU_DEPS}" CACHE PATH "Where the command looks for the optional peers")
set_source_files_properties("${CMAKE_CURRENT_LIST_DIR}/library.c" PROPERTIES
    COMPILE_DEFINITIONS "AMX_MFU_DEPS=\"${AMX_MFU_PEERS}\"")

# The command again, on the oneDNN that tools/setup/peers.sh takes from Debian 13 for its ukernel
# API. It is built only when asked for, and shares every object that does not touch oneDNN.
set(debian "${AMX_MFU_DEPS}/onednn-ukernel")
get_target_property(onednn_sources onednn_compare SOURCES)
add_executable(amx-mfu-ukernel EXCLUDE_FROM_ALL cli/main.c cli/providers.c ${onednn_sources})
target_compile_definitions(amx-mfu-ukernel PRIVATE AMX_MFU_UKERNEL)
target_include_directories(amx-mfu-ukernel SYSTEM BEFORE PRIVATE "${debian}/usr/include")
target_link_libraries(amx-mfu-ukernel PRIVATE amx_mfu_tools "${debian}/usr/lib/x86_64-linux-gnu/libdnnl.so")
target_link_options(amx-mfu-ukernel PRIVATE "@${debian}/link-flags")
set_target_properties(amx-mfu-ukernel PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" EXPORT_COMPILE_COMMANDS OFF)
