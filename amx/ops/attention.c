/* Making an attention plan, and checking its calls. */
#include "ops/attention.h"

#include "core/backend.h"

#include <amx/tuning.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void choose_blocks(amx_attention *plan) {
    const amx_engine *engine = plan->engine;
    const amx_microkernel *kernel = plan->choice.kernel;
    /* Whole strips, and whole tokens of the usual groups. 129 rows cost AVX2 5% at 512 tokens. */
    size_t usual_rows = kernel->tiles ? 128 : 96;
    /* Small blocks divide more evenly among many threads, and leave each less scratch to fetch.
     * They read a head's cache more often, which costs tiles nothing while it stays in L2. */
    size_t heads = plan->shape.batch * plan->shape.kv_heads;
    size_t head_bytes =
        checked_mul(plan->shape.capacity, 2 * sizeof(amx_bf16) * plan->shape.head_dim);
    if (kernel->tiles && head_bytes <= engine->caches.l2_bytes / 4 &&
        heads * divide_up(plan->rows, usual_rows) < 4 * (size_t)(engine->threads - 1)) {
        usual_rows = kernel->height;
    }
    size_t rows = round_up(amx_param_or(engine, PARAM_br, usual_rows), kernel->height);
    /* So that no block straddles two of the mask's, and does more work than was asked for. */
    size_t masked_together = checked_mul(plan->desc.products_only_block, plan->group);
    if (masked_together != 0 && masked_together < plan->rows) {
        while (masked_together % rows != 0) {
            rows--;
        }
    }
    plan->block_rows = min_size(rows, plan->rows);
    plan->blocks = divide_up(plan->rows, plan->block_rows);
    plan->block_keys = round_up(amx_param_or(engine, PARAM_bc, 256), BLOCK_TOKENS);

    size_t items = heads * plan->blocks;
    size_t useful = engine->threads > 1 ? max_size(4 * (size_t)engine->threads / items, 1) : 1;
    plan->most_parts = min_size(amx_param_or(engine, PARAM_split_k, useful), MAX_KEY_PARTS);
}

static void lay_out_scratch(amx_attention *plan) {
    const amx_type compute = plan->engine->backend->float_type;
    const size_t height = plan->choice.kernel->height;
    const size_t piece_steps = amx_type_size(compute) / 2;
    const size_t key_panels = plan->block_keys / BLOCK_TOKENS;
    plan->head_panels = divide_up(plan->shape.head_dim, PANEL_WIDTH);
    plan->head_steps = plan->head_panels * piece_steps;
    plan->queries = amx_packed_rows(compute, plan->block_rows, height, plan->head_steps, false);
    plan->weights =
        amx_packed_rows(compute, plan->block_rows, height, key_panels * piece_steps, false);
    /* The extra lines keep one row's scores, a panel apart, out of each other's sets in L1. */
    plan->sums_panel = (round_up(plan->block_rows, height) + 1) * SUM_ROW_BYTES;
    plan->scores_bytes = key_panels * plan->sums_panel;
    plan->stats_bytes = plan->block_rows * sizeof(amx_row_stats);
    plan->part_bytes = plan->head_panels * plan->sums_panel + plan->stats_bytes;

    plan->scores_offset = plan->queries.chunk;
    plan->weights_offset = plan->scores_offset + 2 * plan->scores_bytes;
    plan->totals_offset = plan->weights_offset + 2 * plan->weights.chunk;
    plan->stats_offset = plan->totals_offset + plan->head_panels * plan->sums_panel;
    plan->decoded_offset = plan->stats_offset + 2 * plan->stats_bytes;
    size_t decoded_steps = amx_kernel_width(plan->choice.kernel) *
                           max_size(plan->head_steps, plan->weights.chunk_steps);
    plan->scratch_bytes =
        plan->decoded_offset + (plan->choice.decodes ? decoded_steps * PANEL_STEP_BYTES : 0);
}

static const amx_engine *look_up_tuning(amx_attention *plan) {
    char shape[160];
    snprintf(shape, sizeof shape,
             "batch=%zu heads=%zu kv_heads=%zu head_dim=%zu tokens=%zu keys=", plan->shape.batch,
             plan->desc.heads, plan->shape.kv_heads, plan->shape.head_dim, plan->desc.tokens);
    return amx_tune_plan(plan->engine, "attention", shape, plan->shape.capacity, 2, &plan->tuning);
}

static amx_status build(amx_attention *plan) {
    const amx_engine *engine = plan->engine = look_up_tuning(plan);
    amx_attention_desc *desc = &plan->desc;
    if (desc->heads == 0 || desc->heads % plan->shape.kv_heads != 0) {
        return amx_refuse("%zu query heads cannot share %zu KV heads evenly", desc->heads,
                          plan->shape.kv_heads);
    }
    AMX_TRY(amx_check_extent("the queries", checked_mul(desc->tokens, plan->shape.batch),
                             checked_mul(desc->heads, plan->shape.head_dim), 0));
    if (!(desc->scale >= 0) || isinf(desc->scale)) {
        return amx_refuse("attention's scale must be positive and finite");
    }
    if (desc->scale == 0) {
        desc->scale = 1.0F / sqrtf((float)plan->shape.head_dim);
    }
    plan->group = desc->heads / plan->shape.kv_heads;
    plan->rows = plan->group * desc->tokens;
    plan->choice = amx_choose_kernel(engine, engine->backend->float_type,
                                     engine->backend->formats[AMX_FORMAT_BF16], plan->rows);
    plan->ahead = amx_choose_distances(engine, &plan->choice, 1);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it misses the copy of the choice */
    const unsigned flags = plan->choice.variant->flags;
    /* A vector unit runs the softmax on the same ports, so there it gains nothing by default. */
    plan->overlapped =
        (flags & USE_SIDE) && amx_param_or(engine, PARAM_fuse_softmax, plan->choice.kernel->tiles);
    choose_blocks(plan);
    lay_out_scratch(plan);
    snprintf(plan->description, sizeof plan->description, "flash-%zux%zu:%s:%s%s", plan->block_rows,
             plan->block_keys, plan->choice.variant->info.name, plan->choice.kernel->instruction,
             plan->tuning.used ? " tuned" : "");

    /* Zeroed for the padding of queries, and the rows past a block's last. */
    AMX_TRY(amx_allocate_zeroed(engine, plan->scratch_bytes * engine->threads, &plan->scratch));
    size_t items = plan->shape.batch * plan->shape.kv_heads * plan->blocks;
    size_t parts = plan->most_parts > 1 ? checked_mul(items, plan->most_parts) : 0;
    return amx_allocate(engine, checked_mul(parts, plan->part_bytes), &plan->parts);
}

amx_status amx_attention_create(const amx_engine *engine, const amx_kv_cache *like,
                                const amx_attention_desc *desc, amx_attention **plan) {
    if (plan != NULL) {
        *plan = NULL;
    }
    if (engine == NULL || like == NULL || desc == NULL || plan == NULL) {
        return amx_refuse("attention needs an engine, a cache, its sizes and somewhere to be put");
    }
    AMX_TRY(CHECK_RESERVED(desc));
    amx_attention *made = amx_new(sizeof *made);
    if (made == NULL) {
        return AMX_ERROR_MEMORY;
    }
    *made = (amx_attention){.engine = engine, .shape = like->shape, .desc = *desc};
    amx_status status = build(made);
    if (status != AMX_OK) {
        amx_attention_destroy(made);
        return status;
    }
    *plan = made;
    return AMX_OK;
}

void amx_attention_destroy(amx_attention *plan) {
    if (plan != NULL) {
        amx_release(plan->engine, &plan->scratch);
        amx_release(plan->engine, &plan->parts);
        amx_release(plan->engine, &plan->loaded);
        free(plan);
    }
}

static size_t query_rows(const amx_attention *plan) {
    return plan->shape.batch * plan->desc.tokens;
}
static size_t query_width(const amx_attention *plan) {
    return plan->desc.heads * plan->shape.head_dim;
}

static amx_status check_queries(const amx_attention *plan, amx_attention_input *input) {
    input->stride = or_else(input->stride, query_width(plan));
    return amx_check_extent("the queries", query_rows(plan), query_width(plan), input->stride);
}

static amx_status check_input(const amx_attention *plan, amx_attention_input *input) {
    AMX_TRY(CHECK_RESERVED(input));
    if (input->queries == NULL && plan->loaded.data == NULL) {
        return amx_refuse("there are no queries, and the plan holds none");
    }
    AMX_TRY(check_queries(plan, input));
    const amx_kv_cache *cache = input->cache;
    if (cache == NULL || cache->shape.batch != plan->shape.batch ||
        cache->shape.kv_heads != plan->shape.kv_heads ||
        cache->shape.head_dim != plan->shape.head_dim) {
        return amx_refuse("the cache is not shaped like the one that the plan was made for");
    }
    size_t after = checked_add(input->position, plan->desc.tokens);
    input->keys = or_else(input->keys, after);
    if (input->keys > cache->shape.capacity || after > AMX_MAX_BYTES) {
        return amx_refuse("%zu keys, with queries from position %zu, do not fit in a cache of %zu",
                          input->keys, input->position, cache->shape.capacity);
    }
    return AMX_OK;
}

amx_status amx_attention_run(amx_attention *plan, const amx_attention_input *input,
                             const amx_output *output, const amx_team *team) {
    if (plan == NULL || input == NULL || output == NULL) {
        return amx_refuse("attention needs a plan, an input and an output");
    }
    AMX_TRY(CHECK_RESERVED(output));
    amx_attention_call call = {.plan = plan, .input = *input, .output = *output};
    AMX_TRY(check_input(plan, &call.input));
    AMX_TRY(amx_resolve_output(output, query_rows(plan), query_width(plan), &call.to));
    if (call.to.type == AMX_S32) {
        return amx_refuse("attention's output cannot be s32");
    }
    return amx_parallel(plan->engine, team, true, plan->engine->backend->attention, &call);
}

amx_status amx_attention_load(amx_attention *plan, const amx_bf16 *queries, size_t stride) {
    if (plan == NULL || queries == NULL) {
        return amx_refuse("loading needs a plan and queries");
    }
    amx_attention_call call = {.plan = plan, .input = {.queries = queries, .stride = stride}};
    AMX_TRY(check_queries(plan, &call.input));
    if (plan->loaded.data == NULL) {
        size_t items = plan->shape.batch * plan->shape.kv_heads * plan->blocks;
        AMX_TRY(amx_allocate_zeroed(plan->engine, checked_mul(items, plan->queries.chunk),
                                    &plan->loaded));
    }
    return amx_parallel(plan->engine, NULL, true, plan->engine->backend->load_queries, &call);
}

const char *amx_attention_kernel(const amx_attention *plan) {
    return plan->choice.variant->info.name;
}
const char *amx_attention_describe(const amx_attention *plan) { return plan->description; }
const char *amx_attention_tuning_key(const amx_attention *plan) { return plan->tuning.key; }
