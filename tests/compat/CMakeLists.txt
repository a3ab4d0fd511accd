# Built against the first release's headers alone, and linked to today's library.
amx_mfu_test(compat_library SOURCES library-v1/program.c LIBRARIES $<LINK_ONLY:amx>)
target_include_directories(compat_library BEFORE PRIVATE library-v1)

if(Python3_FOUND)
    add_test(NAME compat_layout
             COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_layout.py")
    set_tests_properties(compat_layout PROPERTIES LABELS compat ENVIRONMENT
        "CC=${CMAKE_C_COMPILER};NM=${CMAKE_NM};AMX_LIBRARY=$<TARGET_FILE:amx>")

    # QEMU cannot hold a sanitizer's shadow memory.
    if(NOT AMX_MFU_SANITIZE)
        add_test(NAME compat_older_cpus
                 COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/older_cpus.sh"
                         $<TARGET_FILE:amx-mfu> $<TARGET_FILE:compat_library>)
        set_tests_properties(compat_older_cpus PROPERTIES
            LABELS "compat;slow" TIMEOUT 1200 SKIP_RETURN_CODE 77)
    endif()
endif()
