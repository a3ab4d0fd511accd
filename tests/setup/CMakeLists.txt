foreach(name install onednn build)
    add_test(NAME setup_${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.sh")
    set_tests_properties(setup_${name} PROPERTIES LABELS setup TIMEOUT 120)
endforeach()
