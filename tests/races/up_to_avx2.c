/* The CPU without the units whose back ends are left out. */
#include <amx/cpu.h>
#include <pthread.h>

const amx_cpu *real_detect(void) __asm__("__real_amx_cpu_detect");
const amx_cpu *wrapped_detect(void) __asm__("__wrap_amx_cpu_detect");

static amx_cpu capped;

static void cap(void) {
    capped = *real_detect();
    capped.features &= AMX_FEATURE_AVX2 | AMX_FEATURE_AVX_VNNI;
    capped.tile_access = AMX_TILES_NOT_IN_CPU;
    strcpy(capped.tile_reason, "this build leaves it out");
}

const amx_cpu *wrapped_detect(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    real_detect();
    pthread_once(&once, cap);
    return &capped;
}
