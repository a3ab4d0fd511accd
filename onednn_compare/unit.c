#include "onednn_compare/unit.h"

#include <stdio.h>

const char *onednn_version(void) {
    static _Thread_local char text[48];
    const dnnl_version_t *linked = dnnl_version();
    snprintf(text, sizeof text, "%d.%d.%d", linked->major, linked->minor, linked->patch);
    return text;
}

/* oneDNN's instruction sets are bit masks, each holding those below it. */
static bool within(dnnl_cpu_isa_t isa, dnnl_cpu_isa_t cap) { return (isa & ~cap) == 0; }

bool onednn_apply_cap(amx_isa isa) {
    dnnl_cpu_isa_t cap = isa == AMX_ISA_AVX512    ? dnnl_cpu_isa_avx512_core_fp16
                         : isa == AMX_ISA_AVX2    ? dnnl_cpu_isa_avx2
                         : isa == AMX_ISA_GENERIC ? dnnl_cpu_isa_sse41
                                                  : dnnl_cpu_isa_default;
    if (cap == dnnl_cpu_isa_default) {
        return true;
    }
    dnnl_set_max_cpu_isa(cap);
    return within(dnnl_get_effective_cpu_isa(), cap);
}

bool onednn_has(dnnl_cpu_isa_t isa) { return within(isa, dnnl_get_effective_cpu_isa()); }
