/* The epilogue of attention's projections: RoPE, and the append to the KV cache. A panel of Q or K
 * holds both partners of each rotation. */
#include "ops/epilogue.h"
#include "ops/kv_store.h"

/* Rows of one sequence. The loop works on copies, since its stores might be to anything. */
ALWAYS_INLINE void head_rows(const amx_epilogue *e, sum_rows part, amx_head_panel at, size_t which,
                             amx_row_layout to, bool rotates, terms_kind kind) {
    const panel_terms terms = panel_terms_load(e, part.panel, kind);
    const amx_rope rope = e->output->rope;
    const size_t head_dim = e->weights->head_dim, ahead = e->rows_ahead * to.row;
    const size_t sequence = part.row < rope.tokens ? 0 : part.row / rope.tokens;
    const amx_kv_side side = which == PART_K ? AMX_KEYS : AMX_VALUES;
    const bool writes_cache = !e->output->skips_cache;
    const amx_kv_cache cache = {.block_bytes = which == PART_Q ? 0 : e->output->cache->block_bytes};
    char *head = which == PART_Q
                     ? to.data + part.row * to.row + at.head * head_dim * float_size(&to)
                     : amx_kv_head(e->output->cache, side, sequence, at.head);
    size_t position = rope.position + part.row - sequence * rope.tokens;
    const char *sums = part.sums;
    for (size_t row = part.row; row < part.row + part.rows;
         row++, position++, sums += SUM_ROW_BYTES) {
        vf x[2] = {scaled_sums(&terms, sums, row, 0), scaled_sums(&terms, sums, row, 1)};
        if (rotates) {
            size_t angle = position * (head_dim / 2) + at.first[0];
            vf_rotate(&x[0], &x[1], rope.cos + angle, rope.sin + angle, at.count[0]);
        }
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            if (which == PART_Q) {
                char *out = head + at.first[h] * float_size(&to);
                store_floats(&to, out, x[h], at.count[h]);
                if (ahead != 0) {
                    prefetch_l2(out + ahead);
                }
            } else if (writes_cache) {
                kv_store(&cache, side, head, position, at.first[h], x[h], at.count[h]);
            }
        }
        head += which == PART_Q ? to.row : 0;
    }
}

/* The cache is cold, and a token's stores touch up to 16 lines. Each token of a block prefetches
 * its share of the lines that this panel will write in the next block. */
ALWAYS_INLINE void prefetch_cache(const amx_epilogue *e, size_t row, size_t rows,
                                  amx_head_panel at) {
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

static __attribute__((noinline)) void any_rows(const amx_epilogue *e, size_t panel, size_t row,
                                               size_t rows, const char *sums) {
    const amx_head_panel at = amx_head_panel_at(e->weights, panel);
    const size_t tokens = e->output->rope.tokens;
    const bool rotates = e->output->rope.cos != NULL;
    if (at.part != PART_Q && e->rows_ahead != 0 && !e->output->skips_cache) {
        prefetch_cache(e, row, rows, at);
    }
    for (sum_rows part = {panel, row, 0, sums}; part.row < row + rows; part.row += part.rows) {
        part.sums += part.rows * SUM_ROW_BYTES;
        part.rows = min_size(row + rows - part.row, tokens - part.row % tokens);
        if (at.part == PART_Q) {
            head_rows(e, part, at, PART_Q, e->to, rotates, TERMS_ANY);
        } else if (at.part == PART_K) {
            head_rows(e, part, at, PART_K, e->to, rotates, TERMS_ANY);
        } else {
            head_rows(e, part, at, PART_V, e->to, false, TERMS_ANY);
        }
    }
}

/* One sequence, whole vectors, BF16 queries, and RoPE. `panel` counts from the part's first. */
ALWAYS_INLINE void usual_rows(const amx_epilogue *e, sum_rows part, size_t panel, size_t which) {
    const size_t panels = e->weights->head_panels, piece = panel % panels;
    const size_t first = (which == PART_V ? 2 * piece : piece) * LANES;
    const amx_head_panel at = {.part = which,
                               .head = panel / panels,
                               .first = {first, first + (which == PART_V ? 1 : panels) * LANES},
                               .count = {LANES, LANES}};
    if (which != PART_Q && e->rows_ahead != 0 && !e->output->skips_cache) {
        prefetch_cache(e, part.row, part.rows, at);
    }
    WITH_KNOWN_TERMS(e->weights, head_rows, e, part, at, which, known_plain(&e->to, AMX_BF16),
                     which != PART_V);
}

void BACKEND(amx_epilogue_qkv)(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                               const char *sums) {
    const amx_weights *weights = e->weights;
    const amx_rope *rope = &e->output->rope;
    const size_t keys = weights->heads[PART_Q] * weights->head_panels;
    const size_t values = keys + weights->heads[PART_K] * weights->head_panels;
    const sum_rows part = {panel, row, rows, sums};
    const bool usual = weights->head_dim % PANEL_WIDTH == 0 &&
                       (row < rope->tokens ? row : row % rope->tokens) + rows <= rope->tokens &&
                       HAS_TILES;
    if (usual && panel >= values) {
        usual_rows(e, part, panel - values, PART_V);
    } else if (usual && rope->cos != NULL && panel >= keys) {
        usual_rows(e, part, panel - keys, PART_K);
    } else if (usual && rope->cos != NULL && e->to.type == AMX_BF16 && is_plain(&e->to)) {
        usual_rows(e, part, panel, PART_Q);
    } else {
        any_rows(e, panel, row, rows, sums);
    }
}
