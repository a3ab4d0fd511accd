# Language level, warnings and sanitizers. There is no -march: one binary runs on every x86-64 CPU,
# and picks its kernels at run time.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)

add_compile_options(-Wall -Wextra)

# Holds a source target to the project's warnings, which AMX_MFU_WERROR makes errors.
function(amx_mfu_warnings target)
    target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${AMX_MFU_WERROR}>:-Werror>)
endfunction()

# Instruments the folders that are added after this call.
function(amx_mfu_sanitize)
    if(AMX_MFU_SANITIZE)
        # Without -fno-sanitize-recover, a test with undefined behaviour would still pass.
        # Instrumented code draws false warnings, and takes far longer to optimise at -O2.
        add_compile_options(-fsanitize=${AMX_MFU_SANITIZE} -fno-sanitize-recover=all
                            -fno-omit-frame-pointer -w -O1)
        add_link_options(-fsanitize=${AMX_MFU_SANITIZE})
    endif()
endfunction()
