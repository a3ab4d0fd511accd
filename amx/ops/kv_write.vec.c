/* Copies plain rows into the KV cache. */
#include "ops/kv_store.h"
#include "ops/rows.h"

void BACKEND(amx_write_cache_body)(void *argument, const amx_team *team) {
    const amx_rows_call *c = argument;
    const amx_kv_shape shape = c->cache->shape;
    const size_t tokens = c->in.rows / shape.batch;
    /* Head by head, so that threads seldom write to the same line. */
    const size_t count = c->in.rows * shape.kv_heads;
    const size_t end = part_start(count, team->count, team->index + 1);
    for (size_t i = part_start(count, team->count, team->index); i < end; i++) {
        size_t row = i % c->in.rows;
        size_t head = i / c->in.rows;
        const amx_bf16 *from = (amx_bf16 *)amx_matrix_row(&c->in, row) + head * shape.head_dim;
        char *base = amx_kv_head(c->cache, c->side, row / tokens, head);
        for (size_t element = 0; element < shape.head_dim; element += LANES) {
            size_t n = lanes_left(element, shape.head_dim);
            kv_store(c->cache, c->side, base, c->position + row % tokens, element,
                     vf_load_bf16(from + element, n), n);
        }
    }
}
