/* Mamba's selective scan, and the short convolution before it. For each channel,
 *
 *   step[t] = softplus(delta[t] + delta_bias)
 *   h[t]    = exp(step[t] * A) * h[t - 1] + step[t] * B[t] * u[t]      (`state` values)
 *   y[t]    = C[t] . h[t] + D * u[t]
 *   out[t]  = y[t] * silu(gate[t])
 *
 * A bidirectional scan adds to y that of a second scan, with operands of its own, which goes from
 * the last token to the first. All arithmetic is FP32, and subnormals count as zero.
 *
 * Matrices have batch * tokens rows, with each sequence's together, in the order of time for both
 * directions. */
#pragma once

#include <amx/rows.h>

AMX_BEGIN_DECLS

enum { AMX_MAX_SCAN_STATE = 256, AMX_MAX_CONV_WIDTH = 16 };

/* All but the first are there to be compared with it. */
typedef enum {
    AMX_SCAN_SIMD,      /* vectors of channels, with their states in registers */
    AMX_SCAN_FUSED,     /* scalar, in one pass */
    AMX_SCAN_TWO_STAGE, /* scalar: every state first, then every output */
    AMX_SCAN_NAIVE,     /* scalar: exp(step A) and step B u in full, then the recurrence */
} amx_scan_variant;

/* "simd", "fused", "two-stage" and "naive", and a line about each; NULL past the last. */
const char *amx_scan_variant_name(amx_scan_variant variant);
const char *amx_scan_variant_summary(amx_scan_variant variant);
/* False if no variant has that name, which may be NULL. `variant` may be NULL too. */
bool amx_scan_variant_find(const char *name, amx_scan_variant *variant);

typedef struct amx_scan amx_scan;

typedef struct {
    size_t batch;  /* default: 1 */
    size_t tokens; /* in each sequence. Decode's one-step form has 1, and carries its state */
    size_t channels, state;
    bool bidirectional;
    amx_scan_variant variant;
    size_t reserved[4];
} amx_scan_desc;

typedef struct {
    amx_matrix u, delta;         /* rows of `channels` */
    amx_matrix b, c;             /* rows of `state` */
    const float *a;              /* [state][channels]: a checkpoint's -exp(A_log), transposed */
    const float *d, *delta_bias; /* [channels], or NULL */

    /* h before the first step and after the last: [batch][state][channels]. They may be the same
     * memory. NULL: h starts as zeros, or is not kept. */
    const float *state_before;
    float *state_after;
    size_t reserved[4];
} amx_scan_operands;

amx_status amx_scan_create(const amx_engine *engine, const amx_scan_desc *desc, amx_scan **plan);
void amx_scan_destroy(amx_scan *plan);

/* `backward` is NULL unless the plan is bidirectional; `gate` may be NULL. `out` may be the gate
 * itself, or a u. */
amx_status amx_scan_run(amx_scan *plan, const amx_scan_operands *forward,
                        const amx_scan_operands *backward, const amx_matrix *gate,
                        const amx_matrix *out, const amx_team *team);

/* The plan's scratch. That of simd and fused is fixed for each thread, but for 256 bytes a token
 * when bidirectional. */
size_t amx_scan_scratch_bytes(const amx_scan *plan);
const char *amx_scan_describe(const amx_scan *plan);

/* out[t] = activation(bias + the sum over i of weights[i] * in[t - (width - 1) + i]). */
typedef struct {
    const float *weights; /* [width][channels] */
    const float *bias;    /* [channels], or NULL */
    size_t width;
    size_t tokens; /* in each sequence; default: all the rows */
    bool backward; /* time runs from each sequence's last row to its first */
    amx_activation activation;

    /* The width - 1 inputs before the first step, and the last so many, oldest first:
     * [batch][width - 1][channels]. They may be the same memory. NULL: zeros, or not kept. */
    const float *history_before;
    float *history_after;
    size_t reserved[4];
} amx_conv;

/* A causal convolution of each channel on its own. Not in place. */
amx_status amx_rows_convolve(const amx_engine *engine, const amx_matrix *in, const amx_conv *conv,
                             const amx_matrix *out, const amx_team *team);

AMX_END_DECLS
