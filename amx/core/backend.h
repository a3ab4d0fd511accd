/* The way into the code that is compiled once for each instruction set. */
#pragma once

#include "formats/format.h"
#include "kernels/variant.h"

/* One thread's part of an operator, for amx_parallel. */
typedef void amx_body(void *call, const amx_team *team);

/* Each is defined in ops/NAME.vec.c or its neighbour, and takes the call struct named beside it. */
#define AMX_BODIES(X)                                                                              \
    X(matmul)       /* amx_matmul_call */                                                          \
    X(brgemm)       /* amx_brgemm_call */                                                          \
    X(attention)    /* amx_attention_call */                                                       \
    X(load_queries) /* amx_attention_call */                                                       \
    X(convert)      /* amx_convert_call */                                                         \
    X(rope)         /* amx_rows_call */                                                            \
    X(combine)      /* amx_rows_call */                                                            \
    X(dequantize)   /* amx_rows_call */                                                            \
    X(scan)         /* amx_scan_call */                                                            \
    X(convolve)     /* amx_conv_call */                                                            \
    X(write_cache)  /* amx_rows_call */

typedef struct amx_backend {
    amx_type float_type;                         /* what it multiplies floats as */
    const amx_format_def *formats[FORMAT_COUNT]; /* by amx_format */
    const amx_microkernel *code[VARIANT_COUNT]; /* NULL for AMX variants where there are no tiles */
#define FIELD(name) amx_body *name;
    AMX_BODIES(FIELD)
#undef FIELD
} amx_backend;

extern const amx_backend amx_backend_generic, amx_backend_avx2, amx_backend_avx512,
    amx_backend_avx512bf16, amx_backend_model, amx_backend_dry;
