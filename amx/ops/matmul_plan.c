/* Making a matmul plan: its kernel, blocking and scratch. */
#include "core/backend.h"
#include "ops/matmul.h"

#include <amx/tuning.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THIN_AHEAD = 4, /* steps: enough lines in flight to cover memory's latency */
    L1_AHEAD = 2,   /* steps: enough to cover L2's */
    MOST_COPIED_ROWS = 4
};

amx_distances amx_choose_distances(const amx_engine *engine, const amx_choice *choice,
                                   size_t usual_l2) {
    unsigned flags = choice->variant->flags;
    amx_distances ahead = {0};
    if (flags & USE_L2) {
        size_t steps = amx_param_or(engine, PARAM_prefetch, divide_up(usual_l2, PANEL_STEP_BYTES));
        ahead.l2 = steps * PANEL_STEP_BYTES;
    }
    if (flags & USE_L1) {
        size_t steps = amx_param_or(engine, PARAM_prefetch_l1, L1_AHEAD);
        steps = flags & USE_L2 ? steps : amx_param_or(engine, PARAM_prefetch, steps);
        ahead.l1 = steps * choice->kernel->height * STEP_BYTES;
    }
    return ahead;
}

static amx_status choose_compute(amx_matmul *plan) {
    const amx_format_def *format = plan->like.format;
    const amx_engine *engine = plan->engine;
    if (format->byte_groups && (amx_is_float(plan->input) || amx_is_byte(plan->input))) {
        plan->compute = AMX_S8;
        plan->groups = divide_up(plan->like.steps * STEP_BYTES, plan->like.layout.depth);
    } else if (amx_is_float(plan->input)) {
        const bool halves = format == engine->backend->formats[AMX_FORMAT_F16] &&
                            plan->like.scaled && amx_multiplies_f16(engine, AMX_FORMAT_F16) &&
                            !(engine->named != NULL && (engine->named->flags & USE_THIN));
        plan->compute = format->integer ? amx_quantized_type(engine)
                        : halves        ? AMX_F16
                                        : engine->backend->float_type;
    } else if (amx_is_byte(plan->input) && format->integer) {
        plan->compute = plan->input;
    } else {
        return amx_refuse("%s weights take no %s input", format->name, amx_type_name(plan->input));
    }
    return AMX_OK;
}

/* Most cores draw more from memory in several streams. Four cost Zen 5 a quarter or more. */
static bool prefers_one_stream(const amx_engine *engine) {
    enum { ZEN_5 = 0x1a };
    const amx_cpu *cpu = amx_cpu_detect();
    return engine->isa != AMX_ISA_MODEL && cpu->family == ZEN_5 &&
           strcmp(cpu->vendor, "AuthenticAMD") == 0;
}

/* The panels that a thin kernel reads in turns: fewer where threads would be left unevenly loaded.
 */
static size_t thin_width(const amx_matmul *plan) {
    enum { MOST_STREAMS = 4, LEAST_COLUMNS = 4 };
    const amx_engine *engine = plan->engine;
    size_t width = MOST_STREAMS;
    if (prefers_one_stream(engine)) {
        /* With several rows, a core looks less far ahead in each stream. */
        const bool as_stored = plan->like.format->decode == NULL && plan->groups == 0;
        width = plan->m > 1 && as_stored ? 2 : 1;
    }
    while (width > 1 && plan->like.panels < width * LEAST_COLUMNS * (size_t)engine->threads) {
        width /= 2;
    }
    return amx_param_or(engine, PARAM_streams, width);
}

/* Such a kernel takes the buffers for decoding, and two spare strips. */
static bool decodes_itself(const amx_matmul *plan) {
    return plan->like.format->byte_groups && plan->choice.kernel->tiles;
}

static void choose_blocking(amx_matmul *plan) {
    const amx_engine *engine = plan->engine;
    const amx_microkernel *kernel = plan->choice.kernel;
    const amx_panel_layout *b = &plan->like.layout;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it misses the copy of the choice */
    const unsigned flags = plan->choice.variant->flags;
    /* FP32 takes two steps for a panel's 32 columns: they stay in one chunk of the packed rows. */
    size_t group_steps = max_size(b->group_steps, plan->compute == AMX_F32 ? 2 : 1);
    size_t width = flags & USE_THIN ? thin_width(plan) : amx_kernel_width(kernel);
    plan->shape = (amx_gemm_shape){.strips = divide_up(plan->m, kernel->height),
                                   .panels = divide_up(plan->like.panels, width),
                                   .steps = plan->like.steps,
                                   .height = kernel->height,
                                   .step_cycles = width * kernel->step_cycles,
                                   .group_steps = group_steps,
                                   .step_bytes = width * plan->like.panel_bytes /
                                                 plan->like.panels / plan->like.steps,
                                   .decodes = plan->choice.decodes || decodes_itself(plan),
                                   .tiles = kernel->tiles,
                                   .floats = plan->compute == AMX_F32,
                                   .thin = flags & USE_THIN,
                                   .halves = kernel->halves,
                                   .width = width};
    amx_split split = {.m = amx_param_or(engine, PARAM_split_m, 0),
                       .k = amx_param_or(engine, PARAM_split_k, 0)};
    split = amx_choose_split(&plan->shape, engine->threads, split);

    size_t kc_bytes = amx_param_or(engine, PARAM_kc, 0) * amx_type_size(plan->compute);
    amx_blocks wanted = {.strips = divide_up(amx_param_or(engine, PARAM_mc, 0), kernel->height),
                         .panels =
                             divide_up(amx_param_or(engine, PARAM_nc, 0), width * PANEL_WIDTH),
                         .steps = divide_up(kc_bytes, STEP_BYTES)};
    if (decodes_itself(plan) && (flags & USE_BLOCKS)) {
        /* L1 also holds the sums on their way out. A group of half a step is padded to a whole. */
        size_t step_bytes = PANEL_STEP_BYTES * divide_up(STEP_BYTES, b->depth);
        wanted.steps = or_else(wanted.steps, divide_up(engine->caches.l1_bytes / 2, step_bytes));
    }
    plan->blocks =
        amx_choose_blocks(&plan->shape, split, flags & USE_BLOCKS ? &engine->caches : NULL, wanted);
    /* Rounding to whole blocks can leave the last parts of K empty. */
    split.k = min_size(split.k, divide_up(plan->shape.steps, plan->blocks.steps));
    plan->split = split;

    /* A block ahead; or two, if they are short or the next is being decoded already. */
    size_t block_bytes = width * divide_up(plan->blocks.steps, b->group_steps) * b->group;
    const bool is_short = width > 1 && block_bytes <= engine->caches.l1_bytes / 3;
    size_t blocks_ahead = is_short || (plan->choice.decodes && (flags & USE_PING_PONG)) ? 2 : 1;
    const bool one_wide_stream = prefers_one_stream(engine) && engine->unit == AMX_ISA_AVX512;
    size_t thin_ahead = one_wide_stream ? THIN_AHEAD / 2 : THIN_AHEAD;
    plan->ahead = amx_choose_distances(engine, &plan->choice,
                                       flags & USE_THIN ? thin_ahead * PANEL_STEP_BYTES / width
                                                        : blocks_ahead * block_bytes);
    /* Weights that need next to no decoding keep the hardware's prefetchers ahead by themselves.
     * Software's then only take up L1's miss buffers, which costs Zen 3 a third of its bandwidth.
     */
    const amx_format_def *format = plan->like.format;
    bool self_fetching = (width > 1 || one_wide_stream) && b->sparsity == 0 &&
                         (format->bits >= 16 || format->integer);
    bool prefetches = amx_param_or(engine, PARAM_prefetch, !self_fetching) != 0;
    plan->b_ahead = plan->shape.thin && prefetches ? plan->ahead.l2 : 0;
}

static amx_status allocate_input(amx_matmul *plan) {
    const amx_engine *engine = plan->engine;
    plan->rows = amx_packed_rows(plan->compute, plan->m, plan->shape.height, plan->blocks.steps,
                                 (plan->choice.variant->flags & USE_FLAT) && plan->groups == 0);
    plan->rows.round &= plan->like.format != engine->backend->formats[AMX_FORMAT_F32];
    size_t chunks = divide_up(plan->shape.steps, plan->blocks.steps);
    plan->scales_offset = checked_mul(plan->rows.chunk, chunks);
    plan->zero_offset = checked_add(plan->scales_offset, round_up(plan->m * sizeof(float), 64));
    plan->terms_offset = checked_add(plan->zero_offset, 64);
    size_t terms = plan->shape.strips * plan->shape.height * plan->groups;
    plan->copy_bytes =
        checked_add(plan->terms_offset, round_up(terms * sizeof(amx_group_terms), 64));
    plan->copies = plan->m <= MOST_COPIED_ROWS && !plan->choice.kernel->tiles ? engine->threads : 1;
    /* The padding is zeroed here, and never written again. */
    AMX_TRY(
        amx_allocate_zeroed(engine, checked_mul(plan->copy_bytes, plan->copies), &plan->packed));
    plan->rows.data = plan->packed.data;
    for (size_t i = 0; plan->like.scaled && i < plan->copies * plan->m; i++) {
        char *copy = plan->packed.data + i / plan->m * plan->copy_bytes;
        ((float *)(copy + plan->scales_offset))[i % plan->m] = 1.0F;
    }

    bool staged = amx_scales_rows(plan) || !amx_param_on(engine, PARAM_fuse_layout) ||
                  !amx_param_on(engine, PARAM_fuse_norm);
    size_t staging = staged && amx_is_float(plan->input) ? plan->m * plan->like.k : 0;
    return amx_allocate(engine, staging * sizeof(amx_bf16), &plan->staging);
}

/* One line more than the rows need, so that a row's sums in different panels fall in different
 * sets of the cache. */
static size_t sums_panel_bytes(size_t strips, size_t height) {
    return strips * height * SUM_ROW_BYTES + 64;
}

static amx_status allocate_sums(amx_matmul *plan) {
    const amx_engine *engine = plan->engine;
    plan->sums_panel = sums_panel_bytes(plan->blocks.strips, plan->shape.height);
    /* With one block of depth, each column's sums are finished before the next starts. */
    size_t columns = plan->blocks.steps < plan->shape.steps ? plan->blocks.panels : 1;
    plan->decoded_offset = checked_mul(plan->sums_panel, columns * plan->shape.width);
    plan->decoded_bytes =
        plan->shape.decodes ? plan->shape.width * plan->blocks.steps * PANEL_STEP_BYTES : 0;
    plan->spare_offset = checked_add(plan->decoded_offset, 2 * plan->decoded_bytes);
    size_t spares = decodes_itself(plan) ? 2 : (plan->choice.variant->flags & USE_PIPELINE) != 0;
    plan->scratch_bytes =
        checked_add(plan->spare_offset, spares * plan->shape.height * SUM_ROW_BYTES);
    const amx_microkernel *kernel = plan->choice.kernel;
    if (plan->m <= kernel->prepared_rows) {
        plan->prepared_offset = plan->scratch_bytes;
        plan->scratch_bytes = checked_add(plan->scratch_bytes,
                                          round_up(plan->shape.steps * kernel->prepared_bytes, 64));
    }
    AMX_TRY(
        amx_allocate(engine, checked_mul(plan->scratch_bytes, engine->threads), &plan->scratch));

    plan->parts_panel = sums_panel_bytes(plan->shape.strips, plan->shape.height);
    bool deferred = plan->split.k > 1 || !amx_param_on(engine, PARAM_fuse_epilogue);
    size_t panels = deferred ? plan->split.k * plan->like.panels : 0;
    return amx_allocate(engine, checked_mul(panels, plan->parts_panel), &plan->parts);
}

static void describe(amx_matmul *plan) {
    size_t kc = plan->blocks.steps * STEP_BYTES / amx_type_size(plan->compute);
    snprintf(plan->description, sizeof plan->description,
             "%s:%s mc%zu nc%zu kc%zu split%zux%zux%zu%s", plan->choice.variant->info.name,
             plan->choice.kernel->instruction,
             min_size(plan->blocks.strips * plan->shape.height, plan->m),
             plan->blocks.panels * plan->shape.width * PANEL_WIDTH, min_size(kc, plan->like.k),
             plan->split.m, plan->split.n, plan->split.k, plan->tuning.used ? " tuned" : "");
}

static void look_up_tuning(amx_matmul *plan) {
    const amx_format_def *format = plan->like.format;
    const amx_panel_layout *layout = &plan->like.layout;
    char shape[128], form[32] = "";
    if (layout->sparsity != 0) {
        snprintf(form, sizeof form, " sparsity=%d", layout->sparsity);
    } else if (format->byte_groups && layout->depth != format->groups[0]) {
        snprintf(form, sizeof form, " group=%zu", (size_t)layout->depth);
    }
    snprintf(shape, sizeof shape, "weights=%s%s n=%zu k=%zu m=", format->name, form,
             plan->like.panels * PANEL_WIDTH, plan->like.k);
    plan->engine = amx_tune_plan(plan->engine, "matmul", shape, plan->m, 1.2, &plan->tuning);
}

static amx_status build(amx_matmul *plan) {
    const amx_weights *like = &plan->like;
    bool flat = plan->engine->named != NULL && (plan->engine->named->flags & USE_FLAT);
    if (like->engine->backend != plan->engine->backend ||
        like->flat != (flat && like->format->thin == NULL)) {
        return amx_refuse("the weights were packed for another unit or kernel");
    }
    AMX_TRY(amx_check_extent("the input", plan->m, like->k, 0));
    AMX_TRY(amx_check_extent("the output", plan->m, like->panels * PANEL_WIDTH, 0));
    look_up_tuning(plan);
    AMX_TRY(choose_compute(plan));
    plan->choice = amx_choose_kernel(plan->engine, plan->compute, like->format, plan->m);
    plan->choice = amx_use_proposals(plan->engine, plan->compute, like->format, plan->choice);
    choose_blocking(plan);
    describe(plan);
    AMX_TRY(allocate_input(plan));
    return allocate_sums(plan);
}

amx_status amx_matmul_create(const amx_engine *engine, const amx_weights *like, size_t m,
                             amx_type input, amx_matmul **plan) {
    if (plan != NULL) {
        *plan = NULL;
    }
    if (engine == NULL || like == NULL || plan == NULL) {
        return amx_refuse("a plan needs an engine, weights and somewhere to be put");
    }
    amx_matmul *made = amx_new(sizeof *made);
    if (made == NULL) {
        return AMX_ERROR_MEMORY;
    }
    *made = (amx_matmul){.engine = engine, .like = *like, .m = m, .input = input};
    amx_status status = build(made);
    if (status != AMX_OK) {
        amx_matmul_destroy(made);
        return status;
    }
    *plan = made;
    return AMX_OK;
}

void amx_matmul_destroy(amx_matmul *plan) {
    if (plan != NULL) {
        amx_release(plan->engine, &plan->packed);
        amx_release(plan->engine, &plan->staging);
        amx_release(plan->engine, &plan->scratch);
        amx_release(plan->engine, &plan->parts);
        free(plan);
    }
}

amx_split amx_matmul_split(const amx_matmul *plan, const amx_team *team) {
    if (plan->split.m * plan->split.n * plan->split.k <= (size_t)team->count) {
        return plan->split;
    }
    return amx_choose_split(&plan->shape, team->count, (amx_split){.k = 1});
}

const char *amx_matmul_kernel(const amx_matmul *plan) { return plan->choice.variant->info.name; }
const char *amx_matmul_describe(const amx_matmul *plan) { return plan->description; }
const char *amx_matmul_tuning_key(const amx_matmul *plan) { return plan->tuning.key; }
