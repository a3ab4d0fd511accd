add_subdirectory(hazards)
add_subdirectory(timing)

# All of the command but its main and its table of providers, so that tests can bring their own.
file(GLOB sources CONFIGURE_DEPENDS cli/*.c html/*.c explain/*.c machine/*.c measure/*.c predict/*.c report/*.c)
file(GLOB model_sources CONFIGURE_DEPENDS calibrate/*.c validate/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/(main|providers)\\.c$")
add_library(amx_mfu_tools STATIC ${sources} ${model_sources})
target_compile_definitions(amx_mfu_tools PUBLIC _GNU_SOURCE)
target_include_directories(amx_mfu_tools PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(amx_mfu_tools
    PUBLIC llm_tasks amx deps::hwloc deps::jsonc OpenMP::OpenMP_C m
    PRIVATE hazards amx_mfu_build_info)
amx_mfu_warnings(amx_mfu_tools)

amx_mfu_embed(embedded/html_assets.inc "${CMAKE_CURRENT_SOURCE_DIR}/html/assets/*")
amx_mfu_embed(embedded/published.inc "${CMAKE_CURRENT_SOURCE_DIR}/validate/published/*.csv")
target_include_directories(amx_mfu_tools PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded")
target_link_libraries(amx_mfu_tools PUBLIC timing)

add_executable(amx-mfu cli/main.c cli/providers.c)
target_link_libraries(amx-mfu PRIVATE amx_mfu_tools onednn_compare)
set_target_properties(amx-mfu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
amx_mfu_warnings(amx-mfu)
add_subdirectory(trace)

# Each of these folders adds its own sources and needs to the targets above.
file(GLOB parts CONFIGURE_DEPENDS */part.cmake)
foreach(part IN LISTS parts)
    include("${part}")
endforeach()
