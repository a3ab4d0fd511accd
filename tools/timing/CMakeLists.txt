include("${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
amx_mfu_embed(machines.inc "${PROJECT_SOURCE_DIR}/machines/*.json")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(timing STATIC ${sources})
target_include_directories(timing
    PUBLIC "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/amx/include"
    PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(timing PUBLIC m PRIVATE deps::jsonc)
amx_mfu_warnings(timing)
