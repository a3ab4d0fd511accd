/* The rows of kernels.def, and the choice among them. */
#pragma once

#include "core/engine.h"
#include "kernels/job.h"

#include <amx/kernels.h>

enum {
    USE_FLAT = 1 << 0,      /* A is row-major and B one wide VNNI matrix */
    USE_BLOCKS = 1 << 1,    /* block for L1 and L2 */
    USE_L2 = 1 << 2,        /* prefetch the next weights and activations into L2 */
    USE_L1 = 1 << 3,        /* prefetch activations into L1 */
    USE_SIDE = 1 << 4,      /* run epilogues and softmax as the kernel's side work */
    USE_PING_PONG = 1 << 5, /* likewise decode the next weights, into a second buffer */
    USE_THIN = 1 << 6,      /* no buffer for decoding: use the format's own kernel */
    USE_PIPELINE = 1 << 7,  /* a kernel of amx_pipelined.tile.c: give it `spare` and `next_rows` */
    IS_DEFAULT = 1 << 8,    /* each unit has one such row, and may have a thin one too */
};

enum {
#define KERNEL(id, ...) VARIANT_##id,
#include "kernels/kernels.def"
#undef KERNEL
    VARIANT_COUNT
};

typedef struct amx_variant {
    amx_kernel_info info;
    unsigned flags;
} amx_variant;

const amx_variant *amx_variant_find(const char *name);

/* A variant and its code, for one type of A and one format of B. */
typedef struct {
    const amx_variant *variant;
    const amx_microkernel *kernel;
    bool decodes; /* B goes through the format's decoder first */
} amx_choice;

struct amx_format_def;

/* For `rows` rows. `format` is NULL if B is already in the compute type. */
amx_choice amx_choose_kernel(const amx_engine *engine, amx_type type,
                             const struct amx_format_def *format, size_t rows);

/* A matmul's choice, changed to use whatever hardware a dry engine proposes. */
amx_choice amx_use_proposals(const amx_engine *engine, amx_type type,
                             const struct amx_format_def *format, amx_choice choice);
