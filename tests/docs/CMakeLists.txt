# The guide's example is built and run as it stands there.
set(guide "${PROJECT_SOURCE_DIR}/docs/library.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${guide}")
file(READ "${guide}" text)
string(REGEX MATCH "```c\n([^`]*)```" _ "${text}")
file(CONFIGURE OUTPUT example.c CONTENT "@CMAKE_MATCH_1@" @ONLY)
amx_mfu_test(docs_example SOURCES "${CMAKE_CURRENT_BINARY_DIR}/example.c" LIBRARIES amx)
amx_mfu_warnings(docs_example)
set_tests_properties(docs_example PROPERTIES PASS_REGULAR_EXPRESSION "y\\[3\\]\\[5\\] = 448, by ")

amx_mfu_python_test(docs_readme test_readme.py)
amx_mfu_python_test(docs_links test_links.py)
