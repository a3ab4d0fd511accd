/* Weight formats: quantising into a plain form that any program can read, and packing that form
 * for the kernels. */
#pragma once

#include <amx/engine.h>

AMX_BEGIN_DECLS

typedef enum {
    AMX_FORMAT_BF16, /* values: amx_bf16 */
    AMX_FORMAT_F32,  /* values: float. Only on a unit without BF16 products */
    AMX_FORMAT_S8,   /* values: int8_t. scales: float [n], or NULL for 1. Takes 8-bit activations */
    AMX_FORMAT_INT4, /* (code - zero) * scale. scales: amx_bf16 [n][groups] */
    AMX_FORMAT_MXFP4,   /* OCP MX: E2M1 codes. scales: E8M0 bytes [n][groups], groups of 32 */
    AMX_FORMAT_F16,     /* values: IEEE halves, as uint16_t */
    AMX_FORMAT_FP8,     /* values: OCP E4M3 bytes. scales: float [n], or NULL for 1 */
    AMX_FORMAT_NVFP4,   /* E2M1 codes. scales: E4M3 bytes [n][groups], groups of 16; tensor_scale */
    AMX_FORMAT_INT8,    /* stored as AMX_FORMAT_S8, but multiplied by float activations */
    AMX_FORMAT_INT4_A8, /* stored as AMX_FORMAT_INT4, but multiplied by 8-bit activations */
} amx_format;

/* What a caller needs in order to size a format's arrays. */
typedef struct {
    const char *name;   /* NULL past the last format */
    size_t bits;        /* of a value */
    size_t scale_bytes; /* of a scale; 0 if there are none */
    size_t group;       /* the default; 0 where a channel has one scale, or none */
    bool byte_input;    /* its activations are quantised to 8 bits */
    bool may_be_sparse;
    size_t reserved[4];
} amx_format_info;

amx_format_info amx_format_describe(amx_format format);

/* A matrix of n output channels by k inputs, one channel a row, as in a PyTorch Linear.
 * 4-bit codes go two to a byte, the even k in the low half, and their stride is even.
 * groups = ceil(k / group): the last may be partial. */
typedef struct {
    amx_format format;
    size_t n, k;
    void *values;
    size_t stride;   /* between rows; default: dense */
    bool transposed; /* rows are inputs: k by n. Not for the 4-bit formats */
    void *scales;
    size_t group;        /* INT4: 32, 64 or 128 (the default) */
    uint8_t *zeros;      /* INT4: [n][groups], 0 to 15; NULL means 8, the symmetric form */
    const float *bias;   /* [n], or NULL */
    float *tensor_scale; /* NVFP4: one factor for all the weights, or NULL for 1 */
    /* BF16 and S8: 0, or an even L from 4 to 16 for 2:L sparsity. `values` still holds every
     * weight, but of each L along k at most L - 2 are not zero. Packing keeps those and a bit mask.
     */
    size_t sparsity;
    size_t reserved[4];
} amx_plain_weights;

/* Fills the arrays that `plain` points to from n rows of k floats. With a sparsity, the two
 * smallest of each L become zero. */
amx_status amx_weights_quantize(const float *source, size_t stride, const amx_plain_weights *plain);

/* The format whose values the engine's kernels multiply with no decoding, in place of `format`. */
amx_format amx_compute_format(const amx_engine *engine, amx_format format);

/* Packed weights keep their format's size, and own a copy of all that they need. They serve the
 * engine that packed them, and any other with the same unit and kernel. */
typedef struct amx_weights amx_weights;

amx_status amx_weights_pack(const amx_engine *engine, const amx_plain_weights *plain,
                            amx_weights **weights);

/* Interleaves two matrices of one shape. Their matmul gives activation(gate) * up. */
amx_status amx_weights_pack_gated(const amx_engine *engine, const amx_plain_weights *gate,
                                  const amx_plain_weights *up, amx_weights **weights);

/* Joins attention's projections, any of which may be NULL. Their matmul applies RoPE to queries
 * and keys, and writes keys and values into a cache: see amx_output. head_dim is even. */
amx_status amx_weights_pack_qkv(const amx_engine *engine, const amx_plain_weights *query,
                                const amx_plain_weights *key, const amx_plain_weights *value,
                                size_t head_dim, amx_weights **weights);

void amx_weights_destroy(amx_weights *weights);
amx_region amx_weights_region(const amx_weights *weights);

AMX_END_DECLS
