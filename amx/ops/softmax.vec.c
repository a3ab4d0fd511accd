#include "ops/softmax.h"

#include "ops/epilogue.h"

/* Below any score, yet finite: a row that has seen no key must not subtract one infinity from
 * another. */
#define NOTHING_SEEN (-0x1p127F)

/* Walks an item's rows: each token's query heads in turn. */
typedef struct {
    size_t token, member;
} query_row;

ALWAYS_INLINE query_row query_row_at(const amx_attention *plan, size_t row) {
    return (query_row){row / plan->group, row % plan->group};
}

ALWAYS_INLINE bool query_row_next(const amx_attention *plan, query_row *at) {
    if (++at->member < plan->group) {
        return false;
    }
    *at = (query_row){at->token + 1, 0};
    return true;
}

ALWAYS_INLINE size_t query_column(const amx_attention *plan, const amx_item *item, query_row at) {
    return (item->head * plan->group + at.member) * plan->shape.head_dim;
}

void BACKEND(amx_pack_queries)(const amx_attention_call *call, const amx_item *item, char *packed) {
    const amx_attention *plan = call->plan;
    const size_t head_dim = plan->shape.head_dim;
    const size_t width = HAS_BF16 ? 2 * LANES : LANES;
    amx_row_layout to = plan->queries;
    to.data = packed;
    amx_row_cursor out = amx_cursor_at(&to, 0, 0);
    query_row at = query_row_at(plan, item->first_row);
    for (size_t row = 0; row < item->rows; row++, query_row_next(plan, &at)) {
        const amx_bf16 *from = call->input.queries + query_column(plan, item, at) +
                               (item->sequence * plan->desc.tokens + at.token) * call->input.stride;
        for (size_t i = 0; i < head_dim; i += width) {
            size_t n = min_size(width, head_dim - i);
            vi_store(out.at + i / width * to.step, HAS_BF16 ? vi_load_bytes(from + i, 2 * n)
                                                            : vf_bits(vf_load_bf16(from + i, n)));
        }
        amx_cursor_next(&out, &to);
    }
}

/* One row of a block. Only the panels from `first` up to `end` hold a key that it sees. */
typedef struct {
    char *scores, *weights;
    size_t scores_panel, weights_panel, weights_step;
    size_t first, end;
} score_row;

/* Sets the scores that the row must not see, in its first and last panels. */
ALWAYS_INLINE void mask_edges(const score_row *row, amx_range seen, float hidden) {
    const size_t edges[2] = {row->first, row->end - 1};
    const bool ragged[2] = {seen.first % PANEL_WIDTH != 0, seen.end % PANEL_WIDTH != 0};
    for (size_t i = 0; i < 4; i++) {
        if (ragged[i / 2]) {
            size_t key = edges[i / 2] * PANEL_WIDTH + i % 2 * LANES;
            char *at = row->scores + edges[i / 2] * row->scores_panel + i % 2 * LINE;
            vf_store(at, vf_keep(vf_load(at), lanes_left(key, seen.first),
                                 lanes_left(key, seen.end), vf_set(hidden)));
        }
    }
}

ALWAYS_INLINE void store_weights(const score_row *row, size_t panel, vf low, vf high) {
    char *to = row->weights + panel * row->weights_panel;
#if HAS_BF16
    vi_store(to, vf_join_bf16(low, high));
#else
    vf_store(to, low);
    vf_store(to + row->weights_step, high);
#endif
}

ALWAYS_INLINE float largest_score(const score_row *row) {
    vf low = vf_set(-INFINITY);
    vf high = low;
    for (size_t panel = row->first; panel < row->end; panel++) {
        low = vf_max(low, vf_load(row->scores + panel * row->scores_panel));
        high = vf_max(high, vf_load(row->scores + panel * row->scores_panel + LINE));
    }
    return vf_largest(vf_max(low, high));
}

/* Writes 2^(score * scale - largest), and returns their sums. */
ALWAYS_INLINE vf exponentials(const score_row *row, float scale, float largest) {
    const vf times = vf_set(scale);
    const vf plus = vf_set(-largest);
    vf sums = vf_zero();
    for (size_t panel = row->first; panel < row->end; panel++) {
        const char *from = row->scores + panel * row->scores_panel;
        vf low = vf_exp2_coarse(vf_fma(vf_load(from), times, plus));
        vf high = vf_exp2_coarse(vf_fma(vf_load(from + LINE), times, plus));
        sums = vf_add(sums, vf_add(low, high));
        store_weights(row, panel, low, high);
    }
    return sums;
}

void BACKEND(amx_softmax_rows)(const amx_attention_call *call, const amx_score_block *block,
                               size_t first, size_t end) {
    enum { BATCH = 8 };
    const amx_attention *plan = call->plan;
    const bool bare = plan->desc.products_only_block != 0;
    const bool fresh = block->first && amx_param_on(plan->engine, PARAM_first_block);
    const float scale = plan->desc.scale * LOG2_E;
    const size_t panels = block->keys / PANEL_WIDTH;
    const amx_row_layout to = block->weights;
    amx_row_cursor out = amx_cursor_at(&to, first, 0);
    query_row at = query_row_at(plan, block->item.first_row + first);
    amx_range seen = {0};
    bool new_token = true;

    /* A row's maximum takes a long chain of dependent steps, so several rows find theirs before
     * any of them goes on. */
    for (; first < end; first += BATCH) {
        const size_t count = min_size(BATCH, end - first);
        score_row rows[BATCH];
        float largest[BATCH];
        for (size_t i = 0; i < count; i++) {
            if (new_token) {
                seen = amx_visible_keys(call, at.token);
                seen.end = min_size(seen.end - min_size(seen.end, block->first_key), block->keys);
                seen.first =
                    min_size(seen.first - min_size(seen.first, block->first_key), seen.end);
            }
            rows[i] = (score_row){.scores = block->scores + (first + i) * SUM_ROW_BYTES,
                                  .weights = out.at,
                                  .scores_panel = plan->sums_panel,
                                  .weights_panel = (HAS_BF16 ? 1 : 2) * to.step,
                                  .weights_step = to.step};
            if (seen.first < seen.end) {
                rows[i].first = seen.first / PANEL_WIDTH;
                rows[i].end = divide_up(seen.end, PANEL_WIDTH);
                mask_edges(&rows[i], seen, bare ? 0.0F : -INFINITY);
            }
            largest[i] = bare ? 0.0F : largest_score(&rows[i]) * scale;
            new_token = query_row_next(plan, &at);
            amx_cursor_next(&out, &to);
        }
        for (size_t i = 0; i < count; i++) {
            const score_row row = rows[i];
            for (size_t panel = 0; panel < row.first; panel++) {
                store_weights(&row, panel, vf_zero(), vf_zero());
            }
            for (size_t panel = row.end; panel < panels; panel++) {
                store_weights(&row, panel, vf_zero(), vf_zero());
            }
            for (size_t panel = row.first; bare && panel < row.end; panel++) {
                const char *from = row.scores + panel * row.scores_panel;
                store_weights(&row, panel, vf_load(from), vf_load(from + LINE));
            }
            if (bare) {
                continue;
            }
            const amx_row_stats *earlier = &block->earlier[first + i];
            amx_row_stats *stats = &block->stats[first + i];
            float before = block->first ? NOTHING_SEEN : earlier->largest;
            float now = largest[i] > before ? largest[i] : before;
            vf sums = exponentials(&row, scale, now);
            if (!fresh) {
                vf shrink = vf_exp2(vf_set(before - now));
                sums = vf_fma(block->first ? vf_zero() : vf_load(earlier->sums), shrink, sums);
                stats->shrink = vf_first(shrink);
            }
            vf_store(stats->sums, sums);
            stats->largest = now;
        }
    }
}

void BACKEND(amx_shrink_totals)(const amx_attention *plan, const amx_score_block *block,
                                char *totals) {
    const size_t rows = block->item.rows;
    for (size_t panel = 0; panel < plan->head_panels; panel++) {
        char *at = totals + panel * plan->sums_panel;
        for (size_t row = 0; row < rows; row++, at += SUM_ROW_BYTES) {
            vf shrink = vf_from_bits(vi_broadcast(&block->stats[row].shrink));
            vf_store(at, vf_mul(vf_load(at), shrink));
            vf_store(at + LINE, vf_mul(vf_load(at + LINE), shrink));
        }
    }
}

/* A head need not start on a step of a packed layout, so a vector may straddle two. */
ALWAYS_INLINE void store_anywhere(const amx_row_layout *to, size_t row, size_t column, vf v,
                                  size_t n) {
    const size_t size = float_size(to);
    size_t fit = min_size(n, (STEP_BYTES - column * size % STEP_BYTES) / size);
    store_floats(to, amx_row_at(to, row, column * size), v, fit);
    if (fit < n) {
        float lanes[LANES];
        vf_store(lanes, v);
        store_floats(to, amx_row_at(to, row, (column + fit) * size),
                     vf_load_n(lanes + fit, n - fit), n - fit);
    }
}

/* Each part's share of a row: 2^(its largest - the largest of all), over the sum of all. */
static void part_shares(const amx_attention *plan, const amx_row_stats *stats, size_t parts,
                        float *shares) {
    const size_t apart = plan->part_bytes;
    float largest = NOTHING_SEEN;
    for (size_t part = 0; part < parts; part++) {
        const amx_row_stats *s = (const amx_row_stats *)((const char *)stats + part * apart);
        largest = s->largest > largest ? s->largest : largest;
    }
    float sum = 0;
    for (size_t part = 0; part < parts; part++) {
        const amx_row_stats *s = (const amx_row_stats *)((const char *)stats + part * apart);
        shares[part] = parts == 1 ? 1.0F : vf_first(vf_exp2(vf_set(s->largest - largest)));
        sum += shares[part] * vf_sum(vf_load(s->sums));
    }
    for (size_t part = 0; part < parts; part++) {
        shares[part] = sum == 0 ? 0 : shares[part] / sum;
    }
}

void BACKEND(amx_write_attention)(const amx_attention_call *call, const amx_item *item,
                                  const char *totals, const amx_row_stats *stats, size_t parts) {
    const amx_attention *plan = call->plan;
    const amx_row_layout to = call->to;
    const size_t head_dim = plan->shape.head_dim;
    query_row at = query_row_at(plan, item->first_row);
    float shares[MAX_KEY_PARTS];
    for (size_t part = 0; part < parts; part++) {
        shares[part] = 1.0F;
    }
    for (size_t row = 0; row < item->rows; row++, query_row_next(plan, &at)) {
        if (plan->desc.products_only_block == 0) {
            part_shares(plan, &stats[row], parts, shares);
        }
        size_t out_row = item->sequence * plan->desc.tokens + at.token;
        size_t column = query_column(plan, item, at);
        for (size_t i = 0; i < head_dim; i += LANES) {
            const char *from = totals + i / PANEL_WIDTH * plan->sums_panel + row * SUM_ROW_BYTES +
                               i % PANEL_WIDTH * sizeof(float);
            vf x = vf_mul(vf_load(from), vf_set(shares[0]));
            for (size_t part = 1; part < parts; part++) {
                x = vf_fma(vf_load(from + part * plan->part_bytes), vf_set(shares[part]), x);
            }
            store_anywhere(&to, out_row, column + i, x, lanes_left(i, head_dim));
        }
    }
}
