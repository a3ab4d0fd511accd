# A program outside the project. With AMX_REPOSITORY it fetches the library; without, it finds it.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(AMX_REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(amx GIT_REPOSITORY "${AMX_REPOSITORY}" GIT_TAG "${AMX_COMMIT}")
    FetchContent_MakeAvailable(amx)
else()
    find_package(amx 0.1 REQUIRED)
endif()

add_executable(with_static example.c)
target_link_libraries(with_static PRIVATE amx::amx)
add_executable(with_shared example.c)
target_link_libraries(with_shared PRIVATE amx::shared)
