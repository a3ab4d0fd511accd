# What tests/races/run builds. The AVX-512 and dry back ends are over half of the library's build
# time, and have no threaded code of their own, so they are left out and AVX-512 is hidden.
if(AMX_MFU_RACES)
    foreach(backend amx_avx512 amx_avx512bf16 amx_dry)
        set_property(TARGET ${backend} PROPERTY SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/no_backend.c")
    endforeach()
    target_sources(amx PRIVATE up_to_avx2.c)
    target_link_options(amx INTERFACE LINKER:--wrap=amx_cpu_detect)
    # As under AddressSanitizer, loops are not unrolled: see amx/isa/target.h.
    target_compile_definitions(amx_avx2 PRIVATE __SANITIZE_ADDRESS__)

    add_executable(planted_race planted_race.c)
    target_link_libraries(planted_race PRIVATE amx OpenMP::OpenMP_C)
    set_target_properties(planted_race PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    add_custom_target(race_programs)
    add_dependencies(race_programs planted_race ${AMX_MFU_RACES})
endif()
