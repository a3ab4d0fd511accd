/* The kernel variants, and the loops that find the peak of the units they run on. */
#pragma once

#include <amx/engine.h>

AMX_BEGIN_DECLS

typedef struct {
    const char *name;
    amx_isa isa;     /* its unit; AMX_ISA_AMX variants also run under AMX_ISA_MODEL */
    bool is_default; /* chosen, on its unit, for some shapes when no kernel is named */
    const char *summary;
} amx_kernel_info;

/* The variants in turn, each unit's from the plainest to the most tuned; NULL past the last. */
const amx_kernel_info *amx_kernel_at(size_t index);
const amx_kernel_info *amx_kernel_find(const char *name);

/* A loop that keeps one kind of multiplier full on the calling thread, with varied operands in
 * registers. `run` does iterations * ops_per_iteration operations; a multiply-add counts two. */
typedef struct {
    const char *instruction; /* "tdpbf16ps", "vdpbf16ps", "vfmadd231ps", "vpdpbusd" ... */
    amx_isa isa;
    double ops_per_instruction;
    double ops_per_iteration;
    void (*run)(size_t iterations);
} amx_peak_loop;

/* The loops, within the engine's cap, that can multiply `type` (AMX_BF16 or AMX_U8); NULL past the
 * last. The peak is that of the fastest. A named kernel changes nothing here. The model has none.
 */
const amx_peak_loop *amx_peak_loop_at(const amx_engine *engine, amx_type type, size_t index);

AMX_END_DECLS
