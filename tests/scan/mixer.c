/* The library's convolution and scan on dense FP32 arrays, for Python to load. */
#include <amx/amx.h>

typedef struct {
    float *u, *delta, *b, *c, *a, *d, *delta_bias, *state;
} direction;

int mixer_convolve(size_t batch, size_t tokens, size_t channels, size_t width, bool backward,
                   float *const arrays[5]);
int mixer_scan(const char *variant, const size_t sizes[4], const direction *forward,
               const direction *backward, float *const gate_and_out[2]);

/* `arrays`: input, weights, bias, history and output. */
int mixer_convolve(size_t batch, size_t tokens, size_t channels, size_t width, bool backward,
                   float *const arrays[5]) {
    const amx_matrix in = {AMX_F32, arrays[0], batch * tokens, channels, 0};
    const amx_matrix out = {AMX_F32, arrays[4], batch * tokens, channels, 0};
    const amx_conv conv = {.weights = arrays[1],
                           .bias = arrays[2],
                           .width = width,
                           .tokens = tokens,
                           .backward = backward,
                           .activation = AMX_ACTIVATION_SILU,
                           .history_before = arrays[3],
                           .history_after = arrays[3]};
    amx_engine *engine = NULL;
    const bool failed =
        amx_engine_create(NULL, &engine) || amx_rows_convolve(engine, &in, &conv, &out, NULL);
    amx_engine_destroy(engine);
    return failed;
}

static amx_scan_operands operands_of(const amx_scan_desc *desc, const direction *given) {
    const size_t rows = desc->batch * desc->tokens;
    return (amx_scan_operands){.u = {AMX_F32, given->u, rows, desc->channels, 0},
                               .delta = {AMX_F32, given->delta, rows, desc->channels, 0},
                               .b = {AMX_F32, given->b, rows, desc->state, 0},
                               .c = {AMX_F32, given->c, rows, desc->state, 0},
                               .a = given->a,
                               .d = given->d,
                               .delta_bias = given->delta_bias,
                               .state_before = given->state,
                               .state_after = given->state};
}

/* `sizes`: batch, tokens, channels and state. `backward` may be NULL. */
int mixer_scan(const char *variant, const size_t sizes[4], const direction *forward,
               const direction *backward, float *const gate_and_out[2]) {
    amx_scan_desc desc = {sizes[0], sizes[1], sizes[2], sizes[3], .bidirectional = backward};
    const amx_scan_operands ahead = operands_of(&desc, forward);
    const amx_scan_operands back = operands_of(&desc, backward ? backward : forward);
    amx_matrix gate = ahead.u, out = ahead.u;
    gate.data = gate_and_out[0];
    out.data = gate_and_out[1];
    amx_engine *engine = NULL;
    amx_scan *plan = NULL;
    const bool failed = !amx_scan_variant_find(variant, &desc.variant) ||
                        amx_engine_create(NULL, &engine) || amx_scan_create(engine, &desc, &plan) ||
                        amx_scan_run(plan, &ahead, backward ? &back : NULL, &gate, &out, NULL);
    amx_scan_destroy(plan);
    amx_engine_destroy(engine);
    return failed;
}
