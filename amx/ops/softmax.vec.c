#include "ops/softmax.h"

#include "ops/epilogue.h"

/* Below any score, yet finite: a row that has seen no key must not subtract one infinity from
 * another. */
#define NOTHING_SEEN (-0x1p127F)

/* Far below where a sum of weights, or of weights times values, could overflow. */
#define MOST_WEIGHT 0x1p16F

/* Walks an item's rows: each token's query heads in turn. The loops here work on such copies of
 * the plan, since for all that a compiler knows, each of their stores might change it. */
typedef struct {
    size_t token, member;
    size_t group, head_dim, first_column;
} query_row;

ALWAYS_INLINE query_row query_row_at(const amx_attention *plan, const amx_item *item, size_t row) {
    const size_t group = plan->group, head_dim = plan->shape.head_dim;
    row += item->first_row;
    return (query_row){row / group, row % group, group, head_dim, item->head * group * head_dim};
}

ALWAYS_INLINE void query_row_next(query_row *at) {
    if (++at->member == at->group) {
        at->member = 0;
        at->token++;
    }
}

ALWAYS_INLINE size_t query_column(query_row at) {
    return at.first_column + at.member * at.head_dim;
}

void BACKEND(amx_pack_queries)(const amx_attention_call *call, const amx_item *item, char *packed) {
    const amx_attention *plan = call->plan;
    const size_t width = HAS_BF16 ? 2 * LANES : LANES, stride = call->input.stride;
    const amx_bf16 *queries = call->input.queries + item->sequence * plan->desc.tokens * stride;
    amx_row_layout to = plan->queries;
    to.data = packed;
    amx_row_cursor out = amx_cursor_at(&to, 0, 0);
    query_row at = query_row_at(plan, item, 0);
    for (size_t rows = item->rows; rows > 0; rows--, query_row_next(&at)) {
        const amx_bf16 *from = queries + at.token * stride + query_column(at);
        char *step = out.at;
        size_t left = at.head_dim;
        for (; left >= width; left -= width, from += width, step += to.step) {
            vi_store(step, HAS_BF16 ? vi_load(from) : vf_bits(vf_load_bf16(from, width)));
        }
        if (left > 0) {
            vi_store(step,
                     HAS_BF16 ? vi_load_bytes(from, 2 * left) : vf_bits(vf_load_bf16(from, left)));
        }
        amx_cursor_next(&out, &to);
    }
}

/* The queries of a row's token, or its place in the output. Tokens are too far apart for the
 * hardware to follow. Lines past the end of a packed chunk are missed. */
static __attribute__((noinline)) void
prefetch_token(const amx_attention_call *call, const amx_item *item, size_t row, bool output) {
    const query_row at = query_row_at(call->plan, item, row);
    const size_t token = item->sequence * call->plan->desc.tokens + at.token;
    const size_t size = output ? float_size(&call->to) : sizeof(amx_bf16);
    const size_t step = output ? call->to.step : LINE;
    const char *line =
        output ? amx_row_at(&call->to, token, at.first_column * size)
               : (const char *)(call->input.queries + token * call->input.stride + at.first_column);
    for (size_t left = divide_up(at.group * at.head_dim * size, LINE); left > 0; left--) {
        prefetch_l2(line);
        line += step;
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
    const size_t first = seen.first % PANEL_WIDTH, end = seen.end % PANEL_WIDTH;
    UNROLL_ALL
    for (size_t h = 0; h < 2; h++) {
        if (first > h * LANES) {
            char *at = row->scores + row->first * row->scores_panel + h * LINE;
            vf_store(at, vf_keep(vf_load(at), lanes_left(h * LANES, first), LANES, vf_set(hidden)));
        }
        if (end != 0 && end < (h + 1) * LANES) {
            char *at = row->scores + (row->end - 1) * row->scores_panel + h * LINE;
            vf_store(at, vf_keep(vf_load(at), 0, lanes_left(h * LANES, end), vf_set(hidden)));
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

/* Narrows the row to the panels that it sees, and gives the others no weight. */
ALWAYS_INLINE void mask_row(score_row *row, amx_range seen, size_t panels, float hidden) {
    row->first = row->end = 0;
    if (seen.first < seen.end) {
        row->first = seen.first / PANEL_WIDTH;
        row->end = divide_up(seen.end, PANEL_WIDTH);
        mask_edges(row, seen, hidden);
    }
    for (size_t panel = 0; panel < row->first; panel++) {
        store_weights(row, panel, vf_zero(), vf_zero());
    }
    for (size_t panel = row->end; panel < panels; panel++) {
        store_weights(row, panel, vf_zero(), vf_zero());
    }
}

ALWAYS_INLINE float largest_score(const score_row *row, size_t end) {
    vf low = vf_set(-INFINITY);
    vf high = low;
    for (size_t panel = row->first; panel < end; panel++) {
        low = vf_max(low, vf_load(row->scores + panel * row->scores_panel));
        high = vf_max(high, vf_load(row->scores + panel * row->scores_panel + LINE));
    }
    return vf_largest(vf_max(low, high));
}

/* Writes 2^(score * scale - base), and returns their sums. */
ALWAYS_INLINE vf exponentials(const score_row *row, float scale, float base) {
    const vf times = vf_set(scale);
    const vf plus = vf_set(-base);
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

/* The online softmax. Floats keep their precision at any scale, so the base need not be the largest
 * score, only near it. A row keeps its base until the weights grow too large: that saves a pass for
 * the maximum, and the rescaling, in nearly every block. */
ALWAYS_INLINE void soften(const score_row *row, float scale, const amx_row_stats *earlier,
                          amx_row_stats *stats) {
    const float before = earlier != NULL ? earlier->base : NOTHING_SEEN;
    float base = before;
    if (before == NOTHING_SEEN && row->first < row->end) {
        float first = largest_score(row, row->first + 1) * scale;
        base = first > base ? first : base;
    }
    vf sums = exponentials(row, scale, base);
    if (__builtin_expect(!vf_all_less(sums, vf_set(MOST_WEIGHT)), 0)) {
        float largest = largest_score(row, row->end) * scale;
        base = largest > base ? largest : base;
        sums = exponentials(row, scale, base);
    }
    float shrink = 1.0F;
    if (earlier != NULL) {
        shrink = base == before ? 1.0F : vf_first(vf_exp2(vf_set(before - base)));
        sums = vf_fma(vf_load(earlier->sums), vf_set(shrink), sums);
    }
    vf_store(stats->sums, sums);
    stats->base = base;
    stats->shrink = shrink;
}

ALWAYS_INLINE void softmax_rows(const amx_attention_call *call, const amx_score_block *block,
                                size_t first, size_t end, bool bare, bool masked) {
    static const amx_row_stats nothing = {.base = NOTHING_SEEN};
    const amx_attention *plan = call->plan;
    const amx_row_stats *earlier = block->first ? NULL : block->earlier;
    const amx_row_stats *start =
        earlier != NULL || amx_param_on(plan->engine, PARAM_first_block) ? NULL : &nothing;
    amx_row_stats *stats = block->stats;
    const float scale = plan->desc.scale * LOG2_E;
    const size_t panels = block->keys / PANEL_WIDTH;
    const amx_row_layout to = block->weights;
    amx_row_cursor out = amx_cursor_at(&to, first, 0);
    query_row at = masked ? query_row_at(plan, &block->item, first) : (query_row){0};
    score_row row = {.scores = block->scores + first * SUM_ROW_BYTES,
                     .scores_panel = plan->sums_panel,
                     .weights_panel = (HAS_BF16 ? 1 : 2) * to.step,
                     .weights_step = to.step,
                     .end = panels};
    amx_range seen = {0, block->keys};
    for (size_t index = first; index < end; index++, row.scores += SUM_ROW_BYTES) {
        row.weights = out.at;
        amx_cursor_next(&out, &to);
        if (masked) {
            if (index == first || at.member == 0) {
                seen = amx_visible_keys(call, at.token);
                seen.end = min_size(seen.end - min_size(seen.end, block->first_key), block->keys);
                seen.first =
                    min_size(seen.first - min_size(seen.first, block->first_key), seen.end);
            }
            query_row_next(&at);
            mask_row(&row, seen, panels, bare ? 0.0F : -INFINITY);
        }
        if (!bare) {
            soften(&row, scale, earlier != NULL ? &earlier[index] : start, &stats[index]);
        }
        for (size_t panel = row.first; bare && panel < row.end; panel++) {
            const char *from = row.scores + panel * row.scores_panel;
            store_weights(&row, panel, vf_load(from), vf_load(from + LINE));
        }
    }
}

/* A call has only a few rows, so each case is a function that sets up no more than it needs. */
#define SOFTMAX_CASE(name, bare, masked)                                                           \
    static __attribute__((noinline)) void name(                                                    \
        const amx_attention_call *call, const amx_score_block *block, size_t first, size_t end) {  \
        softmax_rows(call, block, first, end, bare, masked);                                       \
    }
SOFTMAX_CASE(whole_rows, false, false)
SOFTMAX_CASE(masked_rows, false, true)
SOFTMAX_CASE(bare_whole_rows, true, false)
SOFTMAX_CASE(bare_masked_rows, true, true)

void BACKEND(amx_softmax_rows)(const amx_attention_call *call, const amx_score_block *block,
                               size_t first, size_t end) {
    const amx_attention *plan = call->plan;
    const bool writes_soon = block->last && plan->ahead.l2 != 0;
    if (writes_soon || first < block->following.rows) {
        for (size_t row = round_up(first, plan->group); row < end; row += plan->group) {
            if (writes_soon) {
                prefetch_token(call, &block->item, row, true);
            }
            if (row < block->following.rows) {
                prefetch_token(call, &block->following, row, false);
            }
        }
    }
    if (plan->desc.products_only_block != 0) {
        (block->masked ? bare_masked_rows : bare_whole_rows)(call, block, first, end);
    } else {
        (block->masked ? masked_rows : whole_rows)(call, block, first, end);
    }
}

void BACKEND(amx_shrink_totals)(const amx_attention *plan, const amx_score_block *block,
                                char *totals) {
    for (size_t row = 0; row < block->item.rows; row++) {
        float shrink = block->stats[row].shrink;
        for (size_t panel = 0; shrink != 1.0F && panel < plan->head_panels; panel++) {
            char *at = totals + panel * plan->sums_panel + row * SUM_ROW_BYTES;
            vf_store(at, vf_mul(vf_load(at), vf_set(shrink)));
            vf_store(at + LINE, vf_mul(vf_load(at + LINE), vf_set(shrink)));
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

/* Each part's share of a row: 2^(its base - the largest base), over the sum of all. */
static void part_shares(const amx_attention *plan, const amx_row_stats *stats, size_t parts,
                        float *shares) {
    const size_t apart = plan->part_bytes;
    float largest = NOTHING_SEEN;
    for (size_t part = 0; part < parts; part++) {
        const amx_row_stats *s = (const amx_row_stats *)((const char *)stats + part * apart);
        largest = s->base > largest ? s->base : largest;
    }
    float sum = 0;
    for (size_t part = 0; part < parts; part++) {
        const amx_row_stats *s = (const amx_row_stats *)((const char *)stats + part * apart);
        shares[part] = vf_first(vf_exp2(vf_set(s->base - largest)));
        sum += shares[part] * vf_sum(vf_load(s->sums));
    }
    for (size_t part = 0; part < parts; part++) {
        shares[part] = sum == 0 ? 0 : shares[part] / sum;
    }
}

/* The common case: one part, and heads of whole panels. */
ALWAYS_INLINE void write_whole_panels(const amx_attention_call *call, const amx_item *item,
                                      const char *totals, const amx_row_stats *stats,
                                      amx_row_layout to) {
    const amx_attention *plan = call->plan;
    const size_t size = float_size(&to), first_token = item->sequence * plan->desc.tokens;
    const size_t rows = item->rows, panels = plan->head_panels, sums_panel = plan->sums_panel;
    const bool bare = plan->desc.products_only_block != 0;
    query_row at = query_row_at(plan, item, 0);
    for (size_t row = 0; row < rows; row++, query_row_next(&at)) {
        float sum = bare ? 1 : vf_sum(vf_load(stats[row].sums));
        vf share = vf_set(bare ? 1 : sum == 0 ? 0 : 1 / sum);
        const char *from = totals + row * SUM_ROW_BYTES;
        size_t byte = query_column(at) * size;
        char *out = amx_row_at(&to, first_token + at.token, byte);
        for (size_t left = panels; left > 0; left--, from += sums_panel) {
            store_panel(&to, out, vf_mul(vf_load(from), share), vf_mul(vf_load(from + LINE), share),
                        PANEL_WIDTH);
            byte += PANEL_WIDTH * size;
            out = is_plain(&to) || left == 1 ? out + PANEL_WIDTH * size
                                             : amx_row_at(&to, first_token + at.token, byte);
        }
    }
}

void BACKEND(amx_write_attention)(const amx_attention_call *call, const amx_item *item,
                                  const char *totals, const amx_row_stats *stats, size_t parts) {
    if (parts == 1 && call->plan->shape.head_dim % PANEL_WIDTH == 0) {
        if (!HAS_TILES || !is_plain(&call->to)) {
            write_whole_panels(call, item, totals, stats, call->to);
        } else if (call->to.type == AMX_BF16) {
            write_whole_panels(call, item, totals, stats, known_plain(&call->to, AMX_BF16));
        } else {
            write_whole_panels(call, item, totals, stats, known_plain(&call->to, AMX_F32));
        }
        return;
    }
    const amx_attention *plan = call->plan;
    const amx_row_layout to = call->to;
    const size_t head_dim = plan->shape.head_dim;
    query_row at = query_row_at(plan, item, 0);
    float shares[MAX_KEY_PARTS];
    for (size_t part = 0; part < parts; part++) {
        shares[part] = 1.0F;
    }
    for (size_t row = 0; row < item->rows; row++, query_row_next(&at)) {
        if (plan->desc.products_only_block == 0) {
            part_shares(plan, &stats[row], parts, shares);
        }
        size_t out_row = item->sequence * plan->desc.tokens + at.token;
        size_t column = query_column(at);
        for (size_t i = 0; i < head_dim; i += LANES) {
            const char *from = totals + i / PANEL_WIDTH * plan->sums_panel + row * SUM_ROW_BYTES +
                               i % PANEL_WIDTH * sizeof(float);
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there is at least one part */
            vf x = vf_mul(vf_load(from), vf_set(shares[0]));
            for (size_t part = 1; part < parts; part++) {
                x = vf_fma(vf_load(from + part * plan->part_bytes), vf_set(shares[part]), x);
            }
            store_anywhere(&to, out_row, column + i, x, lanes_left(i, head_dim));
        }
    }
}
