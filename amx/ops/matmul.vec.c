/* One thread's part of a matmul: pack the input, multiply, and add up the parts of a split K. */
#include "ops/convert.h"
#include "ops/matmul_columns.h"

static amx_epilogue_fn *const epilogues[] = {
    [ARRANGED_PLAIN] = BACKEND(amx_epilogue_plain),
    [ARRANGED_GATED] = BACKEND(amx_epilogue_gated),
    [ARRANGED_QKV] = BACKEND(amx_epilogue_qkv),
};

static amx_convert_call source_of(const amx_matmul *plan, const amx_input *input) {
    amx_convert_call source = {.type = AMX_BF16,
                               .data = plan->staging.data,
                               .stride = plan->like.k * sizeof(amx_bf16),
                               .rows = plan->m,
                               .columns = plan->like.k};
    if (input != NULL) {
        source.type = plan->input;
        source.data = input->data;
        source.stride = or_else(input->stride, plan->like.k) * amx_type_size(plan->input);
        source.norm = input->norm;
    }
    return source;
}

/* Packs this member's share of the rows into `copy`. A NULL input means the staged rows. */
static void pack_rows(const amx_matmul *plan, const amx_input *input, char *copy,
                      const amx_team *team) {
    size_t first = part_start(plan->m, team->count, team->index);
    size_t end = part_start(plan->m, team->count, team->index + 1);
    amx_convert_call call = source_of(plan, input);
    call.out = plan->rows;
    call.out.data = copy;
    call.scales = (float *)(copy + plan->scales_offset);
    if (plan->groups != 0) {
        call.group = plan->like.layout.depth;
        call.terms = (amx_group_terms *)(copy + plan->terms_offset);
        call.totals = !plan->choice.kernel->tiles;
        if (input != NULL) {
            call.given_scales = input->scales;
            call.given_zero = input->zero_point;
        }
    }
    BACKEND(amx_convert_rows)(&call, first, end);

    bool given = amx_is_byte(call.type);
    for (size_t row = first; given && row < end; row++) {
        call.scales[row] = input->scales != NULL ? input->scales[row] : 1.0F;
    }
    if (team->index == 0) {
        int32_t zero = given ? input->zero_point : amx_quantized_zero(plan->compute);
        memcpy(copy + plan->zero_offset, &zero, sizeof zero);
    }
}

/* Returns the copy of the packed input that this thread multiplies. */
static char *load_input(const amx_matmul_call *call, const amx_team *team, bool has_work) {
    const amx_matmul *plan = call->plan;
    const amx_input *input = call->input;
    if (input == NULL && plan->holds == HOLDS_PACKED) {
        return plan->packed.data;
    }

    if (input != NULL && input->norm.kind != AMX_NORM_NONE &&
        !amx_param_on(plan->engine, PARAM_fuse_norm)) {
        amx_convert_call norm = source_of(plan, input);
        norm.out = amx_plain_rows(AMX_BF16, plan->staging.data, plan->like.k);
        BACKEND(amx_convert_body)(&norm, team);
        amx_team_barrier(team);
        input = NULL;
    }
    if (plan->copies > 1 && call->weights != NULL) {
        char *copy = plan->packed.data + team->index * plan->copy_bytes;
        if (has_work) {
            pack_rows(plan, input, copy, &(amx_team){.count = 1});
        }
        return copy;
    }
    pack_rows(plan, input, plan->packed.data, team);
    if (call->weights != NULL) {
        amx_team_barrier(team);
    }
    return plan->packed.data;
}

static bool needs_only_copying(const amx_matmul *plan, const amx_input *input) {
    return input != NULL && plan->input == plan->compute && !plan->rows.round &&
           plan->groups == 0 && input->norm.kind == AMX_NORM_NONE &&
           plan->like.k * amx_type_size(plan->compute) == plan->like.steps * STEP_BYTES &&
           (amx_is_float(plan->input) || input->scales != NULL);
}

/* A vector kernel broadcasts from A, for which packing buys less than it costs. */
static bool can_read_in_place(const amx_matmul *plan, const amx_input *input) {
    return plan->choice.kernel->reads_in_place && needs_only_copying(plan, input);
}

/* On proposed hardware, whatever wrote the input wrote it packed. */
static bool has_tile_layout(const amx_matmul *plan, const amx_input *input) {
    return (plan->engine->dry.proposals & AMX_PROPOSE_ONE_LAYOUT) &&
           needs_only_copying(plan, input);
}

/* The plan's own are ones, for float rows. */
static const float *scales_given(const amx_matmul *plan, const amx_input *input) {
    return amx_is_byte(plan->input) ? input->scales
                                    : (const float *)(plan->packed.data + plan->scales_offset);
}

static void read_in_place(amx_worker *w, const amx_input *input) {
    const amx_matmul *plan = w->plan;
    w->streams_rows = true; /* a block is not one run of memory here */
    w->rows = amx_plain_rows(plan->compute, input->data, or_else(input->stride, plan->like.k));
    w->rows.height = plan->shape.height;
    w->rows.strip = w->rows.height * w->rows.row;
    w->epilogue.row_scales = scales_given(plan, input);
    w->epilogue.zero_point = input->zero_point;
}

/* The first weights have no products to hide behind, but they have the packing. */
static void start_prefetching(amx_worker *w, amx_region next) {
    enum { MOST_BYTES = 8 << 10 };
    const amx_matmul *plan = w->plan;
    w->ahead = (lookahead){.walk = w->walk, .plan = plan, .weights = w->weights};
    if (amx_param_on(plan->engine, PARAM_fuse_prefetch)) {
        w->ahead.after = next;
    }
    amx_job skipped = {0};
    lookahead_take(&w->ahead, plan->ahead.l2, &skipped);
    for (size_t byte = 0; byte < min_size(skipped.prefetch[0].bytes, MOST_BYTES); byte += LINE) {
        prefetch_l2((const char *)skipped.prefetch[0].data + byte);
    }
}

/* Adds up `k_parts` parts of some rows, always in the same order, into the one at `own`. */
static void add_parts(const amx_matmul *plan, const char *first, size_t k_parts, char *own,
                      size_t rows) {
    const size_t apart = plan->like.panels * plan->parts_panel;
    const bool integer = plan->like.format->integer;
    for (size_t byte = 0; k_parts > 1 && byte < rows * SUM_ROW_BYTES; byte += LINE) {
        vi sum = vi_load(first + byte);
        for (size_t part = 1; part < k_parts; part++) {
            vi more = vi_load(first + part * apart + byte);
            sum = integer ? vi_add(sum, more)
                          : vf_bits(vf_add(vf_from_bits(sum), vf_from_bits(more)));
        }
        vi_store(own + byte, sum);
    }
}

/* The epilogue as a pass of its own. The threads that have parts of the same cells share those out,
 * so each finds one part in its own cache. */
static void finish_parts(const amx_worker *w, const amx_share *share, size_t k_parts) {
    const amx_matmul *plan = w->plan;
    const amx_gemm_shape *shape = &plan->shape;
    const size_t cells = share->end_cell - share->first_cell;
    const size_t end = share->first_cell + part_start(cells, k_parts, share->k_part + 1);
    for (size_t cell = share->first_cell + part_start(cells, k_parts, share->k_part); cell < end;
         cell++) {
        const size_t row = (share->first_strip + cell % share->strips) * shape->height;
        const size_t rows = min_size(shape->height, plan->m - row);
        const size_t first = cell / share->strips * shape->width;
        for (size_t panel = first; panel < min_size(first + shape->width, plan->like.panels);
             panel++) {
            const size_t offset = panel * plan->parts_panel + row * SUM_ROW_BYTES;
            add_parts(plan, plan->parts.data + offset, k_parts, w->parts + offset, rows);
            epilogues[w->weights->arrangement](&w->epilogue, panel, row, rows, w->parts + offset);
        }
    }
}

void BACKEND(amx_matmul_body)(void *argument, const amx_team *team) {
    const amx_matmul_call *call = argument;
    const amx_matmul *plan = call->plan;
    if (call->input != NULL && team->index == 0) {
        call->plan->holds = call->weights == NULL ? HOLDS_PACKED : HOLDS_NOTHING;
    }
    if (call->weights == NULL) {
        load_input(call, team, true);
        return;
    }
    const amx_split split = amx_matmul_split(plan, team);
    const size_t threads = split.m * split.n * split.k;
    const bool has_work = (size_t)team->index < threads;
    const bool deferred = split.k > 1 || !amx_param_on(plan->engine, PARAM_fuse_epilogue);
    const amx_share share = amx_share_of(&plan->shape, split, plan->blocks.steps, team->index);
    amx_worker w = {.plan = plan,
                    .weights = call->weights,
                    .rows = plan->rows,
                    .streams_rows = plan->shape.width > 1,
                    .scratch = plan->scratch.data + team->index * plan->scratch_bytes,
                    .walk = amx_walk_start(&share, &plan->blocks)};
    if (deferred) {
        w.parts = plan->parts.data + share.k_part * plan->like.panels * plan->parts_panel;
    } else {
        w.finish = epilogues[call->weights->arrangement];
    }
    if (team->index == 0) {
        amx_note_written(&call->output, &call->to);
    }
    start_prefetching(&w, call->output.next);

    w.epilogue = (amx_epilogue){.weights = call->weights, .output = &call->output, .to = call->to};
    if (can_read_in_place(plan, call->input)) {
        read_in_place(&w, call->input);
    } else if (has_tile_layout(plan, call->input)) {
        w.rows.data = (char *)call->input->data;
        w.epilogue.row_scales = scales_given(plan, call->input);
    } else {
        w.rows.data = load_input(call, team, has_work);
        w.epilogue.row_scales = (const float *)(w.rows.data + plan->scales_offset);
        memcpy(&w.epilogue.zero_point, w.rows.data + plan->zero_offset, sizeof(int32_t));
    }
    if (plan->ahead.l2 != 0 && plan->shape.strips > 1) {
        w.epilogue.rows_ahead = plan->shape.height * (plan->choice.kernel->tiles ? 1 : 2);
        w.epilogue.lines_pair = plan->choice.kernel->tiles;
    }
    BACKEND(amx_multiply_columns)(&w);
    if (deferred) {
        amx_team_barrier(team);
        finish_parts(&w, &share, split.k);
    }
}
