# amx_mfu_test(NAME SOURCES file... [LIBRARIES target...] [LABELS label...] [TIMEOUT seconds])
#
# Builds the CMocka program BUILD/tests/NAME and registers it with CTest, labelled with its folder.
# It can include from the repository's root. Exit status 77 means that it was skipped.
function(amx_mfu_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" TIMEOUT "SOURCES;LIBRARIES;LABELS")
    if(NOT test_TIMEOUT)
        set(test_TIMEOUT 600)
    endif()
    get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
    list(APPEND test_LABELS ${folder})

    add_executable(${name} ${test_SOURCES})
    target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_link_libraries(${name} PRIVATE ${test_LIBRARIES} deps::cmocka m)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES
        LABELS "${test_LABELS}" TIMEOUT ${test_TIMEOUT} SKIP_RETURN_CODE 77)
endfunction()

find_package(Python3 3.9 COMPONENTS Interpreter)

# amx_mfu_python_test(NAME SCRIPT [ARGUMENTS word...] [LABELS label...])
#
# The same for a Python script in this folder, which can import tools/command.py to run the command.
function(amx_mfu_python_test name script)
    cmake_parse_arguments(PARSE_ARGV 2 test "" "" "ARGUMENTS;LABELS")
    if(NOT Python3_FOUND)
        return()
    endif()
    get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
    list(APPEND test_LABELS ${folder})
    set(environment "AMX_MFU=$<TARGET_FILE:amx-mfu>" "AMX_MFU_FAULTY=$<TARGET_FILE:amx-mfu-faulty>"
                    "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
    if(AMX_MFU_SANITIZE)
        # Else OpenVINO's oneTBB loads its parts with RTLD_DEEPBIND, which a sanitizer refuses.
        list(APPEND environment TBB_ENABLE_SANITIZERS=1)
    endif()
    add_test(NAME ${name}
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${test_ARGUMENTS})
    set_tests_properties(${name} PROPERTIES
        LABELS "${test_LABELS}" TIMEOUT 1200 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

add_compile_options($<$<BOOL:${AMX_MFU_WERROR}>:-Werror>)

# Each subfolder's own build folder sits apart, so that BUILD/tests/ holds the programs alone.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
foreach(suite IN LISTS suites)
    get_filename_component(folder ${suite} DIRECTORY)
    if(AMX_MFU_TOOLS OR folder STREQUAL "amx")
        add_subdirectory(${folder} suites/${folder})
    endif()
endforeach()
