/* The epilogue of attention's projections: RoPE, and the append to the KV cache. A panel of Q or K
 * holds both partners of each rotation. */
#include "ops/epilogue.h"
#include "ops/kv_store.h"

ALWAYS_INLINE void head_rows(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                             const char *sums, amx_head_panel at, size_t part) {
    const amx_rope rope = e->output->rope;
    const amx_row_layout to = e->to;
    const panel_terms terms = panel_terms_load(e, panel);
    const amx_kv_side side = part == PART_K ? AMX_KEYS : AMX_VALUES;
    const size_t head_dim = e->weights->head_dim;
    const bool writes_cache = !e->output->skips_cache;
    size_t sequence = row / rope.tokens;
    size_t token = row % rope.tokens;
    for (size_t end = row + rows; row < end; row++, sums += SUM_ROW_BYTES) {
        vf x[2] = {scaled_sums(&terms, sums, row, 0), scaled_sums(&terms, sums, row, 1)};
        size_t position = rope.position + token;
        if (part != PART_V && rope.cos != NULL) {
            size_t angle = position * (head_dim / 2) + at.first[0];
            vf_rotate(&x[0], &x[1], rope.cos + angle, rope.sin + angle, at.count[0]);
        }
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            if (part == PART_Q) {
                char *out =
                    to.data + row * to.row + (at.head * head_dim + at.first[h]) * float_size(&to);
                store_floats(&to, out, x[h], at.count[h]);
                if (e->rows_ahead != 0) {
                    prefetch_l2(out + e->rows_ahead * to.row);
                }
            } else if (writes_cache) {
                const amx_kv_cache *cache = e->output->cache;
                kv_store(cache, side, amx_kv_head(cache, side, sequence, at.head), position,
                         at.first[h], x[h], at.count[h]);
            }
        }
        if (++token == rope.tokens) {
            token = 0;
            sequence++;
        }
    }
}

/* The cache is cold, and a token's stores touch up to 16 lines. Each token of a block prefetches
 * its share of the lines that this panel will write in the next block. */
static void prefetch_cache(const amx_epilogue *e, size_t row, size_t rows, amx_head_panel at) {
    const amx_kv_cache *cache = e->output->cache;
    const amx_rope *rope = &e->output->rope;
    const amx_kv_side side = at.part == PART_K ? AMX_KEYS : AMX_VALUES;
    char *head = amx_kv_head(cache, side, row / rope->tokens, at.head);
    size_t token = rope->position + row % rope->tokens + BLOCK_TOKENS;
    for (size_t end = min_size(token + rows, cache->shape.capacity); token < end; token++) {
        size_t element = at.first[token % 2] + (side == AMX_KEYS ? token % 16 / 2 * 2 : 0);
        prefetch_l2(amx_kv_element(cache, side, head, token, element));
    }
}

void BACKEND(amx_epilogue_qkv)(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                               const char *sums) {
    amx_head_panel at = amx_head_panel_at(e->weights, panel);
    if (at.part == PART_Q) {
        head_rows(e, panel, row, rows, sums, at, PART_Q);
        return;
    }
    if (e->rows_ahead != 0 && !e->output->skips_cache) {
        prefetch_cache(e, row, rows, at);
    }
    if (at.part == PART_K) {
        head_rows(e, panel, row, rows, sums, at, PART_K);
    } else {
        head_rows(e, panel, row, rows, sums, at, PART_V);
    }
}
