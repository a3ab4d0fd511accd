foreach(name reader recorder replay translate)
    amx_mfu_test(trace_${name} SOURCES test_${name}.c writer.c LIBRARIES tracing_host)
endforeach()

# For test_tracing.py, which is not here since it needs the emulator. That compiles its own copy.
add_library(trace_known_stream OBJECT known_stream.c)
target_include_directories(trace_known_stream PRIVATE "${PROJECT_SOURCE_DIR}")
amx_mfu_warnings(trace_known_stream)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
    foreach(name cache chain_page)
        add_test(NAME trace_${name}
                 COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        set_tests_properties(trace_${name} PROPERTIES LABELS trace)
    endforeach()
endif()
