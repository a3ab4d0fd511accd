/* The blocking driver: it feeds the kernel a column at a time, with the prefetches and the vector
 * work that are to run between that column's products. */
#include "ops/matmul_columns.h"

#include "ops/tile_session.h"

/* The work that goes on beside one column: its own epilogue, and decoding the next column. */
typedef struct {
    amx_side side;
    amx_worker *worker;
    size_t calls, calls_made;

    const char *sums;
    size_t sums_panel, panel, panels, first_row, rows, rows_done, rows_per_call, unseen_rows;

    const char *stored;
    char *decoded;
    size_t panel_pieces, pieces, pieces_done;
} column_side;

static void finish_rows(column_side *s, size_t end) {
    if (end <= s->rows_done) {
        return;
    }
    /* What lies below the column is another thread's, or not wanted for a long time. */
    if (s->rows_done + s->unseen_rows >= s->rows) {
        s->worker->epilogue.rows_ahead = 0;
    }
    for (size_t i = 0; i < s->panels; i++) {
        s->worker->finish(&s->worker->epilogue, s->panel + i, s->first_row + s->rows_done,
                          end - s->rows_done,
                          s->sums + i * s->sums_panel + s->rows_done * SUM_ROW_BYTES);
    }
    s->rows_done = end;
}

static void decode_pieces(column_side *s, size_t end) {
    const amx_weights *weights = s->worker->weights;
    for (size_t i = 0, first = 0; s->pieces_done < end; i++, first += s->panel_pieces) {
        size_t stop = min_size(end, first + s->panel_pieces);
        if (s->pieces_done < stop) {
            weights->format->decode(&weights->layout, s->stored + i * weights->layout.panel,
                                    s->pieces_done - first, stop - first,
                                    s->decoded + i * s->worker->decoded.panel);
            s->pieces_done = stop;
        }
    }
}

enum { FEWEST_PIECES = 4 };

static void run_side(amx_side *side, size_t ready) {
    column_side *s = (column_side *)side;
    if (s->pieces_done < s->pieces) {
        /* Done a call early, so that the stores have landed when the next column loads them. */
        size_t calls = max_size(s->calls - 1, 1);
        size_t due = min_size(divide_up(++s->calls_made * s->pieces, calls), s->pieces);
        /* Reaching the decoder takes more instructions than a piece does. */
        if (!HAS_TILES || s->pieces > calls + 1 || due >= s->pieces_done + FEWEST_PIECES ||
            due == s->pieces) {
            decode_pieces(s, due);
        }
    }
    finish_rows(s, min_size(min_size(ready, s->rows), s->rows_done + s->rows_per_call));
}

static void plan_decoding(column_side *s, const amx_column *column, char *buffer) {
    s->stored = amx_column_weights(s->worker->plan, s->worker->weights, column, 0).data;
    s->decoded = buffer;
    s->panel_pieces = PIECE_PARTS * column->steps * (s->worker->plan->compute == AMX_F32 ? 1 : 2);
    s->pieces = s->panel_pieces * amx_column_panels(s->worker->plan, column);
    s->pieces_done = 0;
}

static char *sums_of(const amx_worker *w, const amx_column *column) {
    const amx_matmul *plan = w->plan;
    size_t strip_bytes = plan->shape.height * SUM_ROW_BYTES;
    if (w->finish == NULL) {
        return w->parts + column->panel * plan->shape.width * plan->parts_panel +
               column->first_strip * strip_bytes;
    }
    /* Sums that are finished at once can all use the same place, which then stays in cache. */
    size_t place = column->first && column->last ? 0 : column->panel - column->block_panel;
    return w->scratch + place * plan->shape.width * plan->sums_panel +
           (column->first_strip - column->block_strip) * strip_bytes;
}

/* Each column of a block takes its share of the next block of A. */
static amx_region next_rows_share(const amx_worker *w, const amx_column *column) {
    amx_column next;
    if (w->plan->ahead.l2 == 0 || w->plan->shape.strips == 1 || w->streams_rows ||
        !amx_walk_next_rows(&w->walk, w->plan->blocks.resident, &next)) {
        return (amx_region){0};
    }
    const char *block =
        amx_row_at(&w->rows, next.first_strip * w->rows.height, next.first_step * STEP_BYTES);
    size_t lines = next.strips * w->rows.strip / LINE;
    size_t index = column->panel - column->block_panel;
    size_t first = part_start(lines, column->block_panels, index);
    return (amx_region){block + first * LINE,
                        (part_start(lines, column->block_panels, index + 1) - first) * LINE};
}

static void plan_prefetches(amx_worker *w, const amx_column *column, amx_region rows, bool more,
                            amx_job *job) {
    if (w->plan->ahead.l2 == 0) {
        return;
    }
    if (w->plan->shape.thin) {
        job->b_ahead = w->plan->b_ahead;
        amx_job_prefetch(job, w->ahead.after.data,
                         more ? 0 : min_size(w->ahead.after.bytes, w->plan->ahead.l2));
    } else {
        lookahead_take(&w->ahead,
                       job->panels * amx_column_weights(w->plan, w->weights, column, 0).bytes, job);
    }
    if ((w->plan->choice.variant->flags & USE_PIPELINE) && w->plan->groups == 0) {
        job->next_rows = rows;
    } else {
        amx_job_prefetch(job, rows.data, rows.bytes);
    }
    for (size_t byte = 0;
         column->last && w->weights->terms && byte < job->panels * sizeof(amx_column_terms);
         byte += LINE) {
        prefetch_l2((const char *)&w->weights->terms[column->panel * w->plan->shape.width] + byte);
    }
}

static void offer_side_work(const amx_microkernel *kernel, amx_job *job, column_side *side) {
    /* A call costs about a hundred instructions. But with few strips there is much to decode for
     * each step, and short slices overlap better. */
    const size_t steps = divide_up(job->rows, kernel->height) * job->steps;
    const size_t to_decode = side->pieces - side->pieces_done;
    job->side_steps = steps < 2 * to_decode ? 1 : steps < 4 * to_decode ? 2 : MOST_SIDE_STEPS;
    side->calls = amx_side_calls(kernel, job);
    side->calls_made = 0;
    side->rows_per_call =
        kernel->tiles ? divide_up(round_up(job->rows, kernel->height), side->calls) : job->rows;
    job->side = &side->side;
}

static void note_buffers(const amx_worker *w) {
    const amx_matmul *plan = w->plan;
    size_t row_bytes = plan->like.k * amx_type_size(plan->compute);
    note_rows(&w->rows, plan->m, row_bytes);
    note_buffer(w->scratch, plan->scratch_bytes);
    if (w->finish == NULL) {
        note_buffer(w->parts, plan->like.panels * plan->parts_panel);
    }
    if (!plan->shape.decodes) {
        note_panels(w->weights->memory.data, w->weights->panel_bytes, &w->weights->layout,
                    row_bytes);
    }
}

/* Whether `next` adds to the one block of sums that `column` has. */
static bool goes_deeper(const amx_column *column, const amx_column *next) {
    return column->strips == 1 && !next->first && next->panel == column->panel;
}

static char *prepared_at(const amx_worker *w, size_t step) {
    const amx_matmul *plan = w->plan;
    return w->scratch + plan->prepared_offset + step * plan->choice.kernel->prepared_bytes;
}

static void prepare_rows(const amx_worker *w) {
    const amx_matmul *plan = w->plan;
    const amx_share *share = &w->walk.share;
    for (size_t step = share->first_step; step < share->end_step; step += plan->blocks.steps) {
        const amx_brgemm_pair pair = {amx_row_at(&w->rows, 0, step * STEP_BYTES), NULL};
        amx_job job = {.batch = &pair,
                       .rows = plan->m,
                       .steps = min_size(plan->blocks.steps, share->end_step - step),
                       .prepared = prepared_at(w, step)};
        amx_job_rows(&job, &w->rows);
        plan->choice.kernel->prepare(&job);
    }
}

/* What a format's own kernel needs besides. */
static void equip(const amx_worker *w, const amx_column *column, amx_job *job) {
    const amx_matmul *plan = w->plan;
    if (plan->prepared_offset != 0) {
        job->prepared = prepared_at(w, column->first_step);
    }
    if (plan->groups != 0) {
        const size_t group = column->first_step * STEP_BYTES / plan->like.layout.depth;
        job->a_terms = (const amx_group_terms *)(w->rows.data + plan->terms_offset) +
                       (column->first_strip * plan->groups + group) * plan->shape.height;
        job->a_groups = plan->groups;
        job->decoded = w->scratch + plan->decoded_offset;
        job->spare = w->scratch + plan->spare_offset;
    }
}

void BACKEND(amx_multiply_columns)(amx_worker *w) {
    const amx_matmul *plan = w->plan;
    const amx_microkernel *kernel = plan->choice.kernel;
    const unsigned flags = plan->choice.variant->flags;
    const bool ping_pong = plan->choice.decodes && (flags & USE_PING_PONG);
    w->decoded = amx_dense_panels(plan->blocks.steps);
    amx_column next;
    if (!amx_walk_next(&w->walk, &next)) {
        return;
    }
    const size_t rows_ahead = w->epilogue.rows_ahead;
    column_side side = {
        .side = {run_side}, .worker = w, .unseen_rows = kernel->tiles ? rows_ahead : 0};
    char *buffers = w->scratch + plan->decoded_offset;
    if (plan->choice.decodes) {
        plan_decoding(&side, &next, buffers);
        decode_pieces(&side, side.pieces);
    }
    if (plan->prepared_offset != 0) {
        prepare_rows(w);
    }
    tiles_begin(kernel); /* only now, so that those stores land meanwhile */
    if (kernel->tiles) {
        note_buffers(w);
    }
    bool in_tiles = false;
    for (bool more = true; more;) {
        const amx_column column = next;
        amx_region next_rows = next_rows_share(w, &column);
        more = amx_walk_next(&w->walk, &next);

        size_t first_row = column.first_strip * kernel->height;
        amx_brgemm_pair pair = {amx_row_at(&w->rows, first_row, column.first_step * STEP_BYTES),
                                plan->choice.decodes
                                    ? side.decoded
                                    : amx_column_weights(plan, w->weights, &column, 0).data};
        amx_job job = {.batch = &pair,
                       .count = 1,
                       .rows = min_size(column.strips * kernel->height, plan->m - first_row),
                       .panels = amx_column_panels(plan, &column),
                       .steps = column.steps,
                       .b = plan->choice.decodes ? &w->decoded : &w->weights->layout,
                       .sums = sums_of(w, &column),
                       .sums_panel = w->finish != NULL ? plan->sums_panel : plan->parts_panel,
                       .accumulate = !column.first,
                       .l1_ahead = plan->ahead.l1,
                       .in_turns = plan->shape.thin};
        amx_job_rows(&job, &w->rows);
        job.spare = column.strips > 1 ? w->scratch + plan->spare_offset : NULL;
        equip(w, &column, &job);
        job.sums_in_tiles = in_tiles;
        in_tiles = job.leaves_sums = more && goes_deeper(&column, &next);
        plan_prefetches(w, &column, next_rows, more, &job);

        decode_pieces(&side, side.pieces);
        if (ping_pong && more) {
            plan_decoding(&side, &next,
                          side.decoded == buffers ? buffers + plan->decoded_bytes : buffers);
        }
        side.sums = job.sums;
        side.sums_panel = job.sums_panel;
        side.panel = column.panel * plan->shape.width;
        side.panels = job.panels;
        side.first_row = first_row;
        side.rows = column.last && w->finish != NULL ? job.rows : 0;
        side.rows_done = 0;
        w->epilogue.rows_ahead = rows_ahead;
        if ((flags & USE_SIDE) && (side.rows > 0 || side.pieces_done < side.pieces)) {
            offer_side_work(kernel, &job, &side);
        }
        kernel->run(&job);
        finish_rows(&side, side.rows);
        if (plan->choice.decodes && !ping_pong && more) {
            plan_decoding(&side, &next, buffers);
        }
    }
    w->epilogue.rows_ahead = rows_ahead;
    tiles_end(kernel);
}
