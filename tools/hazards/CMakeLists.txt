find_package(Threads REQUIRED)

add_library(hazards STATIC buffers.c dataflow.c faults.c findings.c hazards.c padding.c slow.c)
target_include_directories(hazards PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(hazards PUBLIC amx PRIVATE Threads::Threads)
amx_mfu_warnings(hazards)
