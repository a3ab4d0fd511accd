foreach(name reader recorder replay translate)
    amx_mfu_test(trace_${name} SOURCES test_${name}.c writer.c LIBRARIES tracing_host)
endforeach()

# For test_tracing.py, which is not here since it needs the emulator. That compiles its own copy.
add_library(trace_known_stream OBJECT known_stream.c)
target_include_directories(trace_known_stream PRIVATE "${PROJECT_SOURCE_DIR}")
amx_mfu_warnings(trace_known_stream)

foreach(name cache chain_page)
    amx_mfu_python_test(trace_${name} test_${name}.py)
endforeach()
