/* A host program's 8 KiB signal stack cannot hold tile state, so the kernel refuses AMX. This is a
 * program of its own because a process asks only once. */
#include "support/guard.h"
#include "support/properties.h"

#include <signal.h>
#include <stdio.h>

TEST(the_library_explains_and_falls_back) {
    amx_engine *engine = begin_plain_case("small signal stack", AMX_ISA_AUTO);
    const amx_cpu *cpu = amx_cpu_detect();
    describe("%s", cpu->tile_reason);
    require(cpu->tile_access == AMX_TILES_PERMISSION_REFUSED);
    require(strstr(cpu->tile_reason, "signal stack") && !(cpu->features & AMX_FEATURE_AMX));

    amx_engine *refused = NULL;
    require_status(amx_engine_create(&(amx_engine_options){.isa = AMX_ISA_AMX}, &refused),
                   AMX_ERROR_UNSUPPORTED);
    require(strstr(amx_last_error(), "signal stack"));

    require(amx_engine_isa(engine) == AMX_ISA_AVX512);
    const test_case test = {.engine = engine};
    matmul_of_shape_is_right(&test, AMX_FORMAT_BF16, (gemm_shape){33, 40, 70});
    matmul_of_shape_is_right(&test, AMX_FORMAT_S8, (gemm_shape){33, 40, 70});
    amx_engine_destroy(engine);
    guard_finish();
}

int main(void) {
    static char stack[8192];
    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0) {
        perror("Skipped: this kernel takes no signal stack so small");
        return EXIT_SKIPPED;
    }
    const amx_cpu *cpu = amx_cpu_detect();
    if (cpu->tile_access != AMX_TILES_USABLE && cpu->tile_access != AMX_TILES_PERMISSION_REFUSED) {
        printf("Skipped: %s\n", cpu->tile_reason);
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_library_explains_and_falls_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
