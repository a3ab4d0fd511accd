# The programs of `tools/emulate predict`; see docs/tracing.md.

add_library(tracing_host STATIC busiest.c call.c from_trace.c others.c reader.c recorder.c replay.c
                                survey.c timeline.c translate.c)
target_link_libraries(tracing_host PUBLIC amx_mfu_tools)

add_executable(amx-mfu-trace main.c ../cli/providers.c)
target_link_libraries(amx-mfu-trace PRIVATE tracing_host onednn_compare)

add_executable(amx-mfu-show show.c)
target_link_libraries(amx-mfu-show PRIVATE tracing_host)

# It uses none of the timing model, so its traces outlast a change to that.
add_executable(amx-mfu-guest guest.c guest_cpu.c guest_memory.c guest_team.c ../cli/providers.c)
target_link_libraries(amx-mfu-guest PRIVATE amx_mfu_tools onednn_compare)
target_link_options(amx-mfu-guest PRIVATE
    LINKER:--wrap=amx_parallel,--wrap=amx_matmul_load,--wrap=dnnl_primitive_execute,--wrap=memset)
# The cache looks up the functions that a trace ran by their addresses, and compares their code.
target_link_options(amx-mfu-guest PRIVATE -no-pie LINKER:--no-relax)

set(programs amx-mfu-trace amx-mfu-show amx-mfu-guest)
set_target_properties(${programs} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
foreach(target tracing_host ${programs})
    amx_mfu_warnings(${target})
endforeach()
add_custom_target(tracing DEPENDS ${programs})
