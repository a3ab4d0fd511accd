/* A transformer's MLP: norm, gate and up, activation, down and the residual add, as one operator.
 */
#pragma once

#include <amx/matmul.h>

AMX_BEGIN_DECLS

typedef struct amx_mlp amx_mlp;

/* `up` comes from amx_weights_pack_gated, or from amx_weights_pack for an MLP with no gate. */
typedef struct {
    const amx_weights *up, *down;
    amx_activation activation;
    const amx_weights
        *gate; /* for measuring: a gate packed apart, and multiplied in its own pass */
    size_t reserved[4];
} amx_mlp_weights;

/* A plan for m rows of BF16. It holds the hidden activations, in the down projection's layout. */
amx_status amx_mlp_create(const amx_engine *engine, const amx_mlp_weights *like, size_t m,
                          amx_mlp **plan);
void amx_mlp_destroy(amx_mlp *plan);

/* `input` is that of the first matmul, and `output` that of the second. */
amx_status amx_mlp_run(amx_mlp *plan, const amx_input *input, const amx_mlp_weights *weights,
                       const amx_output *output, const amx_team *team);

/* The plans within, for their descriptions and first weights. */
const amx_matmul *amx_mlp_up(const amx_mlp *plan);
const amx_matmul *amx_mlp_down(const amx_mlp *plan);

AMX_END_DECLS
