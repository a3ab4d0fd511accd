/* Vector passes over row-major matrices, for graphs that are not fused. Each is threaded over rows,
 * and may work in place where both sides have one type. */
#pragma once

#include <amx/weights.h>

AMX_BEGIN_DECLS

typedef struct {
    amx_type type; /* AMX_BF16 or AMX_F32, unless a call says otherwise */
    void *data;
    size_t rows, columns;
    size_t stride; /* default: dense */
} amx_matrix;

typedef enum { AMX_NORM_NONE, AMX_NORM_RMS, AMX_NORM_LAYER } amx_norm_kind;

typedef struct {
    amx_norm_kind kind;
    const float *weight; /* [columns] */
    const float *bias;   /* [columns], or NULL */
    float epsilon;
    size_t reserved[2];
} amx_norm;

/* Rotary embedding in the half-split form: element i of a head pairs with i + head_dim / 2.
 * Row r is at position `position + r % tokens`, so the sequences of a batch follow one another. */
typedef struct {
    const float *cos, *sin; /* [positions][head_dim / 2] */
    size_t head_dim;
    size_t position;
    size_t tokens;
    size_t reserved[2];
} amx_rope;

typedef enum {
    AMX_ACTIVATION_NONE,
    AMX_ACTIVATION_SILU,
    AMX_ACTIVATION_GELU,      /* the exact form, with erf */
    AMX_ACTIVATION_GELU_TANH, /* the approximation that GPT-2 and Gemma use */
    AMX_ACTIVATION_RELU,
    AMX_ACTIVATION_RELU_SQUARED,
} amx_activation;

/* The 8-bit type that the engine multiplies fastest: AMX_U8, or AMX_U7 without VNNI. */
amx_type amx_quantized_type(const amx_engine *engine);

/* out = norm(in); `norm` may be NULL, which leaves a conversion.
 *
 * With an AMX_U8 or AMX_U7 `out`, each row is quantised symmetrically about z = 128 or 64:
 * scales[r] = max |x| / (z - 1), and out = round(x / scales[r]) + z. Else `scales` is unused. */
amx_status amx_rows_convert(const amx_engine *engine, const amx_matrix *in, const amx_norm *norm,
                            const amx_matrix *out, float *scales, const amx_team *team);

/* Each row holds whole heads. */
amx_status amx_rows_rope(const amx_engine *engine, const amx_matrix *in, const amx_rope *rope,
                         const amx_matrix *out, const amx_team *team);

/* out = activation(in) * multiply + add; either of the last two may be NULL. */
amx_status amx_rows_combine(const amx_engine *engine, const amx_matrix *in,
                            amx_activation activation, const amx_matrix *multiply,
                            const amx_matrix *add, const amx_matrix *out, const amx_team *team);

/* Expands plain weights, which are not transposed, into `out`: n rows of k. */
amx_status amx_rows_dequantize(const amx_engine *engine, const amx_plain_weights *plain,
                               const amx_matrix *out, const amx_team *team);

AMX_END_DECLS
