/* One thread's part of flash attention. Each block of scores passes three stages: Q K', softmax
 * and P V. With tiles they form a pipeline that runs on from item to item: one block's softmax is
 * the side work of the previous block's P V and the next block's Q K'. */
#include "core/backend.h"
#include "isa/vec.h"
#include "ops/softmax.h"
#include "ops/tile_session.h"

typedef struct {
    amx_side side; /* the softmax of `pending` */
    const amx_score_block *pending;
    size_t rows_done, rows_per_call, rows_per_job;

    const amx_attention_call *call;
    const amx_attention *plan;
    char *scratch;
    size_t parts;

    amx_range items;  /* those that have not been started */
    size_t turn;      /* blocks so far */
    const char *warm; /* the end of the keys that this thread has read of the present head */
} worker;

static char *head_of(const worker *w, const amx_item *item, amx_kv_side side) {
    return amx_kv_head(w->call->input.cache, side, item->sequence, item->head);
}

static amx_region cache_of(const worker *w, const amx_score_block *block, amx_kv_side side) {
    size_t block_bytes = w->call->input.cache->block_bytes;
    return (amx_region){head_of(w, &block->item, side) +
                            block->first_key / BLOCK_TOKENS * block_bytes,
                        block->keys / BLOCK_TOKENS * block_bytes};
}

/* Finds the block after `last`, which is NULL at the start. An item with no keys gets an empty one.
 */
static bool next_block(worker *w, const amx_score_block *last, amx_score_block *block) {
    const amx_attention *plan = w->plan;
    if (last != NULL && !last->last) {
        *block = (amx_score_block){
            .item = last->item, .first_key = last->first_key + last->keys, .earlier = last->stats};
    } else if (w->items.first < w->items.end) {
        amx_item item = amx_attention_item(w->call, w->parts, w->items.first++);
        *block = (amx_score_block){.item = item, .first_key = item.keys.first, .first = true};
    } else {
        return false;
    }
    block->keys = min_size(plan->block_keys, block->item.keys.end - block->first_key);
    block->last = block->first_key + block->keys == block->item.keys.end;
    size_t first_token = block->item.first_row / plan->group;
    size_t last_token = (block->item.first_row + block->item.rows - 1) / plan->group;
    block->masked = amx_visible_keys(w->call, first_token).end < block->first_key + block->keys ||
                    amx_visible_keys(w->call, last_token).first > block->first_key;
    /* The pipeline packs an item's queries a block earlier, so it has to look one item further. */
    size_t following = w->items.first + (plan->overlapped && block->last);
    if (block->first && following < w->items.end && plan->ahead.l2 != 0 &&
        w->call->input.queries != NULL) {
        block->following = amx_attention_item(w->call, w->parts, following);
    }
    size_t slot = plan->overlapped ? w->turn++ % 2 : 0;
    block->scores = w->scratch + plan->scores_offset + slot * plan->scores_bytes;
    block->weights = plan->weights;
    block->weights.data = w->scratch + plan->weights_offset + slot * plan->weights.chunk;
    block->stats = (amx_row_stats *)(w->scratch + plan->stats_offset + slot * plan->stats_bytes);
    block->earlier = block->first ? block->stats : block->earlier;
    return true;
}

static void softmax_to(worker *w, size_t end) {
    if (w->pending != NULL && w->rows_done < min_size(end, w->pending->item.rows)) {
        end = min_size(end, w->pending->item.rows);
        BACKEND(amx_softmax_rows)(w->call, w->pending, w->rows_done, end);
        w->rows_done = end;
    }
}

static void run_side(amx_side *side, size_t rows) {
    (void)rows;
    worker *w = (worker *)side;
    softmax_to(w, w->rows_done + w->rows_per_call);
}

/* Runs a job whose B is in the cache, with its share of the pending softmax beside it. */
static void multiply(worker *w, amx_job *job) {
    const amx_attention *plan = w->plan;
    const amx_microkernel *kernel = plan->choice.kernel;
    job->count = 1;
    job->sums_panel = plan->sums_panel;
    job->l1_ahead = plan->ahead.l1;
    if (w->pending != NULL) {
        job->side = &w->side;
        job->side_steps = 2;
        w->rows_per_call = divide_up(w->rows_per_job, amx_side_calls(kernel, job));
    }
    if (!plan->choice.decodes) {
        kernel->run(job);
        return;
    }
    /* The kernel's width is widened at a time, and each takes its share of the prefetches. */
    const amx_format_def *format = plan->engine->backend->formats[AMX_FORMAT_BF16];
    const amx_panel_layout dense = amx_dense_panels(job->steps);
    char *decoded = w->scratch + plan->decoded_offset;
    const amx_brgemm_pair pair = {job->batch->a, decoded};
    amx_job some = *job;
    some.batch = &pair;
    some.b = &dense;
    for (size_t panel = 0; panel < job->panels; panel += some.panels) {
        some.panels = min_size(amx_kernel_width(kernel), job->panels - panel);
        some.sums = job->sums + panel * job->sums_panel;
        for (size_t i = 0; i < some.panels; i++) {
            format->decode(job->b, (const char *)job->batch->b + (panel + i) * job->b->panel, 0,
                           job->steps, decoded + i * dense.panel);
        }
        for (size_t i = 0; i < job->prefetch_count; i++) {
            size_t share = job->prefetch[i].bytes / job->panels;
            some.prefetch[i] = (amx_region){(const char *)job->prefetch[i].data + panel * share,
                                            some.panels * share};
        }
        kernel->run(&some);
    }
}

static amx_panel_layout cache_panels(size_t panel, size_t step) {
    amx_panel_layout layout = amx_dense_panels(0);
    layout.panel = panel;
    layout.group = step;
    layout.group_steps = HAS_BF16 ? 1 : 2;
    return layout;
}

/* Whether a block reads keys that earlier ones of this thread did not. */
static bool is_cold(const worker *w, const amx_score_block *block) {
    amx_region keys = cache_of(w, block, AMX_KEYS);
    return w->plan->ahead.l2 != 0 && (const char *)keys.data + keys.bytes > w->warm;
}

static const char *queries_of(const worker *w, const amx_item *item) {
    if (w->call->input.queries == NULL) {
        return w->plan->loaded.data + item->index / w->parts * w->plan->queries.chunk;
    }
    return w->scratch;
}

static void pack_queries(const worker *w, const amx_score_block *block) {
    if (block != NULL && block->first && w->call->input.queries != NULL) {
        BACKEND(amx_pack_queries)(w->call, &block->item, w->scratch);
    }
}

/* Q K'. The block's values are prefetched meanwhile. */
static void find_scores(worker *w, const amx_score_block *block) {
    if (block == NULL || block->keys == 0) {
        return;
    }
    amx_region keys = cache_of(w, block, AMX_KEYS);
    amx_brgemm_pair pair = {queries_of(w, &block->item), keys.data};
    amx_panel_layout b = cache_panels(w->call->input.cache->block_bytes, PANEL_STEP_BYTES);
    amx_job job = {.batch = &pair,
                   .rows = block->item.rows,
                   .panels = block->keys / BLOCK_TOKENS,
                   .steps = w->plan->head_steps,
                   .b = &b,
                   .sums = block->scores};
    amx_job_rows(&job, &w->plan->queries);
    if (is_cold(w, block)) {
        amx_job_prefetch(&job, cache_of(w, block, AMX_VALUES).data, keys.bytes);
        w->warm = (const char *)keys.data + keys.bytes;
    }
    multiply(w, &job);
}

static void zero_totals(const amx_attention *plan, char *totals, size_t rows) {
    for (size_t panel = 0; panel < plan->head_panels; panel++) {
        for (size_t byte = 0; byte < rows * SUM_ROW_BYTES; byte += LINE) {
            vf_store(totals + panel * plan->sums_panel + byte, vf_zero());
        }
    }
}

static char *part_of(const amx_attention *plan, size_t item) {
    return plan->parts.data + item * plan->part_bytes;
}

static amx_row_stats *stats_of_part(const amx_attention *plan, char *part) {
    return (amx_row_stats *)(part + plan->part_bytes - plan->stats_bytes);
}

/* P V, and the item's output after its last block. The keys of `coming` are prefetched meanwhile.
 */
static void add_values(worker *w, const amx_score_block *block, const amx_score_block *coming) {
    const amx_attention *plan = w->plan;
    const amx_item *item = &block->item;
    char *totals = w->parts > 1 ? part_of(plan, item->index) : w->scratch + plan->totals_offset;
    bool fresh = block->first && block->keys > 0 && amx_param_on(plan->engine, PARAM_first_block);
    if (block->first && !fresh) {
        zero_totals(plan, totals, round_up(item->rows, plan->choice.kernel->height));
    }
    if (block->keys > 0) {
        if (!fresh && plan->desc.products_only_block == 0) {
            BACKEND(amx_shrink_totals)(plan, block, totals);
        }
        amx_brgemm_pair pair = {block->weights.data, cache_of(w, block, AMX_VALUES).data};
        amx_panel_layout b = cache_panels(PANEL_STEP_BYTES, w->call->input.cache->block_bytes);
        amx_job job = {.batch = &pair,
                       .rows = item->rows,
                       .panels = plan->head_panels,
                       .steps = block->keys / BLOCK_TOKENS * b.group_steps,
                       .b = &b,
                       .sums = totals,
                       .accumulate = !fresh};
        amx_job_rows(&job, &block->weights);
        if (coming != NULL && is_cold(w, coming)) {
            amx_region keys = cache_of(w, coming, AMX_KEYS);
            amx_job_prefetch(&job, keys.data, keys.bytes);
        } else if (coming == NULL && plan->ahead.l2 != 0 &&
                   amx_param_on(plan->engine, PARAM_fuse_prefetch)) {
            amx_job_prefetch(&job, w->call->output.next.data, w->call->output.next.bytes);
        }
        multiply(w, &job);
    }
    if (block->last && w->parts > 1) {
        memcpy(stats_of_part(plan, totals), block->stats, item->rows * sizeof *block->stats);
    } else if (block->last) {
        BACKEND(amx_write_attention)(w->call, item, totals, block->stats, 1);
    }
}

static void note_buffers(const worker *w) {
    const amx_attention *plan = w->plan;
    const amx_kv_cache *cache = w->call->input.cache;
    amx_row_layout queries = plan->queries;
    queries.data = w->scratch;
    note_buffer(w->scratch, plan->scratch_bytes);
    note_rows(&queries, plan->block_rows, plan->shape.head_dim * sizeof(amx_bf16));
    note_buffer(cache->memory.data, cache->memory.bytes);
    if (plan->parts.data != NULL) {
        note_buffer(plan->parts.data, plan->parts.bytes);
    }
    if (plan->loaded.data != NULL) {
        note_buffer(plan->loaded.data, plan->loaded.bytes);
    }
}

static void start_tiles(const worker *w) {
    tiles_begin(w->plan->choice.kernel);
    if (w->plan->choice.kernel->tiles) {
        note_buffers(w);
    }
}

static void run_in_turn(worker *w) {
    start_tiles(w);
    amx_score_block blocks[2];
    amx_score_block *block = next_block(w, NULL, &blocks[0]) ? &blocks[0] : NULL;
    while (block != NULL) {
        amx_score_block *coming = block == &blocks[0] ? &blocks[1] : &blocks[0];
        coming = next_block(w, block, coming) ? coming : NULL;
        pack_queries(w, block);
        find_scores(w, block);
        BACKEND(amx_softmax_rows)(w->call, block, 0, block->item.rows);
        add_values(w, block, coming);
        block = coming;
    }
}

static void run_overlapped(worker *w) {
    amx_score_block blocks[3];
    amx_score_block *before = NULL;
    amx_score_block *block = next_block(w, NULL, &blocks[0]) ? &blocks[0] : NULL;
    pack_queries(w, block);
    start_tiles(w); /* only now, so that the stores land meanwhile */
    find_scores(w, block);
    while (block != NULL) {
        amx_score_block *coming = &blocks[(block - blocks + 1) % 3];
        coming = next_block(w, block, coming) ? coming : NULL;
        pack_queries(w, coming); /* early, so that the stores have landed when tiles load them */
        w->pending = block;
        w->rows_done = 0;
        /* The last block's is all done during P V, and early, since its own P V follows at once. */
        w->rows_per_job = coming != NULL ? divide_up(block->item.rows, 2) : 2 * block->item.rows;
        if (before != NULL) {
            add_values(w, before, coming != NULL ? coming : block);
        } else {
            softmax_to(w, divide_up(block->item.rows, 2)); /* the half that P V would have had */
        }
        find_scores(w, coming);
        softmax_to(w, SIZE_MAX);
        w->pending = NULL;
        before = block;
        block = coming;
    }
    if (before != NULL) {
        add_values(w, before, NULL);
    }
}

static amx_range even_share(const amx_attention *plan, const amx_team *team) {
    size_t items = plan->shape.batch * plan->shape.kv_heads * plan->blocks;
    return (amx_range){part_start(items, team->count, team->index),
                       part_start(items, team->count, team->index + 1)};
}

void BACKEND(amx_attention_body)(void *argument, const amx_team *team) {
    const amx_attention_call *call = argument;
    const amx_attention *plan = call->plan;
    worker w = {.side = {run_side},
                .call = call,
                .plan = plan,
                .scratch = plan->scratch.data + team->index * plan->scratch_bytes,
                .parts = amx_attention_parts(call, team->count)};
    w.items = amx_attention_share(call, w.parts, team->index, team->count);
    if (team->index == 0) {
        amx_note_written(&call->output, &call->to);
    }
    (plan->overlapped ? run_overlapped : run_in_turn)(&w);
    tiles_end(plan->choice.kernel);

    if (w.parts > 1) {
        amx_team_barrier(team);
        for (amx_range share = even_share(plan, team); share.first < share.end; share.first++) {
            amx_item item = amx_attention_item(call, 1, share.first);
            char *part = part_of(plan, share.first * w.parts);
            BACKEND(amx_write_attention)(call, &item, part, stats_of_part(plan, part), w.parts);
        }
    }
}

void BACKEND(amx_load_queries_body)(void *argument, const amx_team *team) {
    const amx_attention_call *call = argument;
    const amx_attention *plan = call->plan;
    for (amx_range share = even_share(plan, team); share.first < share.end; share.first++) {
        amx_item item = amx_attention_item(call, 1, share.first);
        BACKEND(amx_pack_queries)
        (call, &item, plan->loaded.data + share.first * plan->queries.chunk);
    }
}
