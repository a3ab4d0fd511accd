add_subdirectory(hazards)
add_subdirectory(timing)

# All of the command but its main and its table of providers, so that tests can bring their own.
set(folders calibrate cli compare explain html import infer install isolate machine measure models
            peers plugin predict report selftest shapes sweep tune validate)
list(TRANSFORM folders APPEND /*.c)
file(GLOB sources CONFIGURE_DEPENDS ${folders})
list(FILTER sources EXCLUDE REGEX "/cli/(main|providers)\\.c$")
add_library(amx_mfu_tools STATIC ${sources})
target_compile_definitions(amx_mfu_tools PUBLIC _GNU_SOURCE)
target_include_directories(amx_mfu_tools PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(amx_mfu_tools
    PUBLIC llm_tasks amx deps::hwloc deps::jsonc OpenMP::OpenMP_C m
    PRIVATE hazards amx_mfu_build_info)
amx_mfu_warnings(amx_mfu_tools)

amx_mfu_embed(embedded/html_assets.inc "${CMAKE_CURRENT_SOURCE_DIR}/html/assets/*")
amx_mfu_embed(embedded/model_defaults.inc "${CMAKE_CURRENT_SOURCE_DIR}/models/defaults.json")
amx_mfu_embed(embedded/published.inc "${CMAKE_CURRENT_SOURCE_DIR}/validate/published/*.csv")
target_include_directories(amx_mfu_tools PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded")
target_link_libraries(amx_mfu_tools PUBLIC timing)

add_executable(amx-mfu cli/main.c cli/providers.c)
target_link_libraries(amx-mfu PRIVATE amx_mfu_tools onednn_compare)
set_target_properties(amx-mfu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
amx_mfu_warnings(amx-mfu)
add_subdirectory(trace)

include(peers/peers.cmake)
include(plugin/plugin.cmake)
include(install/install.cmake)
