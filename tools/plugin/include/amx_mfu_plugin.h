/* The interface between amx-mfu and a kernel of your own, in C or C++. See docs/plugins.md.
 *
 *     static void gemm(const amx_mfu_gemm *g) { ... }
 *     AMX_MFU_PLUGIN(p) { p->gemm = gemm; }
 *
 * A plug-in links to nothing of ours. Later versions only add fields at the end of a struct, where
 * zero means "as before", so a plug-in keeps working with later releases. Strides count elements.
 */
#ifndef AMX_MFU_PLUGIN_H
#define AMX_MFU_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define AMX_MFU_PLUGIN_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

/* Types, as bits. */
enum {
    /*                         A        B        C */
    AMX_MFU_BF16 = 1 << 0, /* BF16     BF16     float */
    AMX_MFU_F32 = 1 << 1,  /* float    float    float: stands in for BF16 */
    AMX_MFU_U8S8 = 1 << 2, /* uint8_t  int8_t   int32_t */
    AMX_MFU_S8S8 = 1 << 3, /* int8_t   int8_t   int32_t */
    AMX_MFU_INT4 = 1 << 4, /* BF16     4-bit    float: (code - zero) * a BF16 scale */
    AMX_MFU_MXFP4 = 1 << 5 /* BF16     4-bit    float: an E2M1 code * an E8M0 scale */
};

static inline float amx_mfu_from_bf16(uint16_t value) {
    const uint32_t bits = (uint32_t)value << 16;
    float wide;
    memcpy(&wide, &bits, sizeof wide);
    return wide;
}

/* Rounds to nearest even. A NaN stays one. */
static inline uint16_t amx_mfu_to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return (uint16_t)((is_nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

/* ---- A GEMM ---- */

/* Where B has its element (k, n). 4-bit weights are always NK, with the even k in the low half. */
enum {
    AMX_MFU_B_KN,  /* b[k * ldb + n] */
    AMX_MFU_B_NK,  /* b[n * ldb + k], as in a PyTorch Linear */
    AMX_MFU_B_VNNI /* b[k / v * ldb + n * v + k % v], where v elements fill 4 bytes; zero-padded */
};

/* C = A B. A is m by k and C is m by n, both row-major. Buffers start on 64 bytes. Unless the
 * plug-in sets `split`, the matrices are dense. */
typedef struct amx_mfu_gemm {
    uint32_t type;
    int threads; /* that it may use: OpenMP's team has this many, already pinned */
    size_t m, n, k;
    const void *a, *b; /* what pack_a and pack_b wrote, if the plug-in has them */
    void *c;           /* holds rubbish, unless the plug-in sets `accumulates` */
    size_t lda, ldb, ldc;

    /* 4-bit weights have a scale for each `group` values of k. The last group may be partial. */
    size_t group;
    const void *scales;   /* [n][groups] */
    const uint8_t *zeros; /* INT4: [n][groups], or NULL for 8 */

    const long *params; /* in the order of the plug-in's `params` */
    void *scratch;      /* of scratch_bytes */
    void *state;        /* whatever `prepare` left here */
} amx_mfu_gemm;

/* ---- A microkernel, inside our driver ---- */

/* C (+)= A B, for `block_rows` rows and 32 columns. A step is 64 bytes of depth: 32 BF16 values, 64
 * bytes or 16 floats. There are no tails, and all starts on 64 bytes. On AMX the driver has set the
 * eight tiles to 16 rows of 64 bytes; leave them so, and load and store only a, b and c. */
typedef struct amx_mfu_block {
    uint32_t type; /* BF16, F32 or U8S8: the driver decodes 4-bit weights */
    bool accumulate;
    size_t rows; /* that matter; the others may be computed or skipped */
    size_t steps;
    const void *a; /* a step: [block_rows][64 bytes] */
    const void *b; /* a step: [2 halves][16 groups of depths][16 columns][4 bytes] */
    size_t a_step_bytes, b_step_bytes;
    void *c; /* [block_rows][32] */
    /* What the driver would like brought into L2, evenly over this call. */
    const void *prefetch;
    size_t prefetch_bytes;
    const long *params;
} amx_mfu_block;

/* ---- A whole task ---- */

/* Tasks, as bits. docs/tasks.md gives their steps. */
enum {
    AMX_MFU_PROJ_Q = 1 << 0,
    AMX_MFU_PROJ_K = 1 << 1,
    AMX_MFU_PROJ_V = 1 << 2,
    AMX_MFU_SDPA = 1 << 3,
    AMX_MFU_PROJ_O = 1 << 4,
    AMX_MFU_MLP = 1 << 5,
    AMX_MFU_BLOCK = 1 << 6,
    AMX_MFU_LM_HEAD = 1 << 7
};

/* n output channels of k inputs, one channel a row. */
typedef struct amx_mfu_weights {
    size_t n, k;
    const void *values;
    size_t stride;
    size_t group;
    const void *scales;   /* 8-bit: float [n]. 4-bit: as in amx_mfu_gemm */
    const uint8_t *zeros; /* likewise */
    const float *bias;    /* [n], or NULL */
} amx_mfu_weights;

/* A task of a model that has Llama's steps: RMS norms, half-split RoPE, causal attention and a
 * gated SiLU MLP. Activations are BF16 and dense. What the task does not use is NULL. */
typedef struct amx_mfu_task {
    uint32_t task;
    uint32_t type; /* BF16, U8S8, INT4 or MXFP4: with U8S8 the task quantises its own input */
    int threads;
    size_t batch, tokens, context; /* each sequence has `tokens` new after `context` cached */
    size_t rows;                   /* batch * tokens; for lm_head, batch */
    size_t hidden, heads, kv_heads, head_dim;

    const uint16_t *input;    /* `rows` rows: for sdpa the queries */
    const uint16_t *residual; /* proj_o's; mlp and block add their own input */
    uint16_t *output;         /* `rows` rows; proj_k and proj_v have none */
    /* [batch][context + tokens][kv_heads * head_dim]. proj_k, proj_v and block fill in the new. */
    uint16_t *keys, *values;

    const amx_mfu_weights *q, *k, *v, *o, *gate, *up, *down, *head;
    const float *input_norm, *mlp_norm, *final_norm; /* [hidden] */
    float norm_epsilon;
    const float *rope_cos, *rope_sin; /* [context + tokens][head_dim / 2] */

    const long *params;
    void *state;
    /* For prepare_task: memory that lasts as long as the case, or NULL. Keep packed weights in it
     * with `is_weights`, or they will not be flushed for a cold call. */
    void *(*allocate)(const struct amx_mfu_task *task, size_t bytes, bool is_weights);
    void *host;
} amx_mfu_task;

/* ---- What a plug-in declares ---- */

/* An integer that --set NAME=VALUES sweeps. */
typedef struct amx_mfu_param {
    const char *name; /* up to 31 letters, digits and underscores */
    long lowest, highest, usual;
} amx_mfu_param;

enum { AMX_MFU_MOST_PARAMS = 16 };

/* It starts zeroed. Set `gemm` or `microkernel`, or `task`, or one of the first two and `task`. */
typedef struct amx_mfu_plugin {
    const char *name; /* shown as `impl`; default: the file's */
    uint32_t types;   /* default: AMX_MFU_BF16 */
    amx_mfu_param params[AMX_MFU_MOST_PARAMS];

    void (*gemm)(const amx_mfu_gemm *g);
    uint32_t b_layout;
    size_t m_multiple, n_multiple, k_multiple; /* any other shape is unsupported */
    bool split;       /* it has no threads: each of ours calls it on a share of the columns */
    bool accumulates; /* it computes C += A B, so we zero C first, within the timed call */

    /* All optional, and called in this order, once for each shape. `prepare` sees no buffers yet,
     * and returns NULL, or why the shape is unsupported. */
    const char *(*prepare)(amx_mfu_gemm *g);
    size_t (*scratch_bytes)(const amx_mfu_gemm *g);
    size_t (*packed_b_bytes)(const amx_mfu_gemm *g);
    void (*pack_b)(const amx_mfu_gemm *g, void *packed); /* never timed */
    size_t (*packed_a_bytes)(const amx_mfu_gemm *g);
    void (*pack_a)(const amx_mfu_gemm *g, void *packed); /* in every call of an op or task */
    void (*release)(amx_mfu_gemm *g);

    void (*microkernel)(const amx_mfu_block *block);
    size_t block_rows; /* 1 to 32; default: 32. On AMX, always 32 */

    void (*task)(const amx_mfu_task *t);
    uint32_t tasks;                               /* those that it does */
    const char *(*prepare_task)(amx_mfu_task *t); /* optional, like `prepare` */
    void (*release_task)(amx_mfu_task *t);        /* optional */
} amx_mfu_plugin;

/* Declares a parameter. The first is params[0] in each call, and so on. */
static inline void amx_mfu_add_param(amx_mfu_plugin *p, const char *name, long lowest, long highest,
                                     long usual) {
    const amx_mfu_param param = {name, lowest, highest, usual};
    size_t at = 0;
    while (at + 1 < AMX_MFU_MOST_PARAMS && p->params[at].name) {
        at++;
    }
    p->params[at] = param;
}

/* The two functions that a plug-in exports. */
__attribute__((visibility("default"))) uint32_t amx_mfu_plugin_version(void);
__attribute__((visibility("default"))) void amx_mfu_plugin_describe(amx_mfu_plugin *p);

/* Begins the function that fills in `p`. Use it once, outside any namespace. */
#define AMX_MFU_PLUGIN(p)                                                                          \
    uint32_t amx_mfu_plugin_version(void) { return AMX_MFU_PLUGIN_VERSION; }                       \
    void amx_mfu_plugin_describe(amx_mfu_plugin *p) /* NOLINT(bugprone-macro-parentheses) */

#ifdef __cplusplus
}
#endif
#endif
