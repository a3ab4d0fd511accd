# amx::shared, the same objects as amx::amx. It exports just what the public headers declare.

file(GLOB public_headers CONFIGURE_DEPENDS include/amx/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})
set(exported "")
foreach(header IN LISTS public_headers)
    file(READ "${header}" text)
    string(REGEX REPLACE "\n(static|typedef) [^\n]*" "" text "${text}")
    string(REGEX MATCHALL "\n([a-z][a-z0-9_ *]*[ *])?amx_[a-z0-9_]+\\(" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*[ *\n](amx_[a-z0-9_]+)\\($" "    \\1")
    list(APPEND exported ${declarations})
endforeach()
list(JOIN exported ";\n" exported)
set(exports "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
file(CONFIGURE OUTPUT "${exports}" CONTENT "{\nglobal:\n${exported};\nlocal: *;\n};\n")

get_target_property(backend_objects amx SOURCES)
list(FILTER backend_objects INCLUDE REGEX TARGET_OBJECTS)
add_library(amx_shared SHARED $<TARGET_OBJECTS:amx> ${backend_objects})
add_library(amx::shared ALIAS amx_shared)
add_dependencies(amx_shared amx)
set_target_properties(amx_shared PROPERTIES
    OUTPUT_NAME amx EXPORT_NAME shared LINKER_LANGUAGE C LINK_DEPENDS "${exports}"
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(amx_shared
    INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(amx_shared PRIVATE OpenMP::OpenMP_C m)
target_link_options(amx_shared PRIVATE "LINKER:--version-script=${exports},-Bsymbolic-functions")
