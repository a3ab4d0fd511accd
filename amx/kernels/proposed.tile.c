/* A kernel for tile files that do not exist, and so only for a dry engine. Its block is still
 * 32x32, since L1 cannot hold a wider panel to a useful depth. With sixteen tiles, or eight that
 * are twice as tall, there is room for two sets of A and of the sums: A is loaded a whole step
 * early, and a block is stored at leisure during the next. */
#include "kernels/pace.h"
#include "kernels/tile_code.h"

#if defined(AMX_BACKEND_DRY)

enum { HEIGHT = 2 * TILE_ROWS, STORING_STEPS = 2 /* until the upper rows are stored */ };

/* `tops` tiles make a strip's height. The tiles are two sets of sums, two of A, and then B. */
typedef struct {
    const amx_job *job;
    amx_type type;
    size_t tops, strips;
    bool spares_first; /* no prefetches in the first strip, which brings B into L1 */
} roomy;

static int sums_tile(const roomy *k, size_t strip, size_t index) {
    return (int)(strip % 2 * 2 * k->tops + index);
}

/* A turn counts the steps of all the strips. */
static int a_tile(const roomy *k, size_t turn, size_t top) {
    return (int)((4 + turn % 2) * k->tops + top);
}

static void load_a(const roomy *k, size_t turn, size_t top) {
    const amx_job *job = k->job;
    const size_t strip = turn / job->steps;
    if (strip < k->strips) {
        tile_load_stream(a_tile(k, turn, top),
                         (const char *)job->batch->a + strip * job->a_strip +
                             turn % job->steps * job->a_step + top * HALF_BYTES,
                         STEP_BYTES);
    }
}

static int b_tile(const roomy *k, size_t half) { return (int)(6 * k->tops + half); }

static void load_b(const roomy *k, size_t turn, size_t half) {
    const amx_job *job = k->job;
    if (turn < k->strips * job->steps) {
        tile_load(b_tile(k, half),
                  (const char *)job->batch->b + turn % job->steps * job->b->group +
                      half * HALF_BYTES,
                  STEP_BYTES);
    }
}

static void run_step(const roomy *k, size_t strip, size_t step) {
    const size_t turn = strip * k->job->steps + step;
    for (size_t half = 0; half < 2; half++) {
        if (half < k->tops) {
            load_a(k, turn + 1, half);
        }
        for (size_t top = 0; top < k->tops; top++) {
            const int sums = sums_tile(k, strip, 2 * top + half);
            if (step == 0) {
                tile_zero(sums);
            }
            tile_dot(k->type, sums, a_tile(k, turn, top), b_tile(k, half));
        }
        load_b(k, turn + 1, half);
    }
}

/* The rows of a strip that are in their place, once `steps` of the next have run. */
static size_t merged_after(const amx_job *job, size_t steps) {
    return steps >= job->steps ? HEIGHT
           : steps <= STORING_STEPS
               ? 0
               : (steps - STORING_STEPS) * HEIGHT / (job->steps - STORING_STEPS);
}

/* One step's share of moving a finished strip from its tiles to its place. */
static void move_out(const roomy *k, size_t strip, size_t step) {
    const amx_job *job = k->job;
    char *sums = job->sums + strip * HEIGHT * SUM_ROW_BYTES;
    char *buffer = job->accumulate ? job->spare : sums;
    for (size_t index = 0; index < 2 * k->tops; index++) {
        if (min_size(index, job->steps - 1) == step) {
            tile_store(sums_tile(k, strip, index),
                       buffer + index / 2 * TILE_ROWS * SUM_ROW_BYTES + index % 2 * STEP_BYTES,
                       SUM_ROW_BYTES);
        }
    }
    for (size_t at = merged_after(job, step) * SUM_ROW_BYTES;
         job->accumulate && at < merged_after(job, step + 1) * SUM_ROW_BYTES; at += LINE) {
        vf_store(sums + at, vf_add(vf_load(sums + at), vf_load(buffer + at)));
    }
}

static void run_strip(const roomy *k, size_t strip, paced_stream streams[2]) {
    const amx_job *job = k->job;
    for (size_t step = 0; step < job->steps; step++) {
        run_step(k, strip, step);
        for (paced_stream *s = streams; (strip > 0 || !k->spares_first) && s < streams + 2; s++) {
            pace_spread(s, (k->strips - strip) * job->steps - step);
            pace_plan(s, 1);
            s->at = pace_fetch(s->at, s->stride);
        }
        if (strip > 0) {
            move_out(k, strip - 1, step);
        }
        if (job->side != NULL && ((step + 1) % job->side_steps == 0 || step + 1 == job->steps)) {
            job->side->run(job->side,
                           strip > 0 ? (strip - 1) * HEIGHT + merged_after(job, step + 1) : 0);
        }
    }
}

extern const amx_microkernel amx_code_tile_overlap_dry[];

static void multiply(const amx_job *job, amx_type type, unsigned options) {
    (void)options;
    if (job->spare == NULL) { /* a lone block has nothing to overlap with */
        amx_code_tile_overlap_dry[amx_is_byte(type)].run(job);
        return;
    }
    const roomy k = {job, type, amx_dry_has(AMX_PROPOSE_MORE_TILES) ? 2 : 1,
                     divide_up(job->rows, HEIGHT),
                     job->rows >= (size_t)8 * HEIGHT && job->next_rows.bytes == 0};
    paced_stream streams[] = {pace_weights(job), pace_rows(job)};
    amx_dry_set_tall(k.tops == 1 ? (1U << 6) - 1 : 0);
    for (size_t top = 0; top < k.tops; top++) {
        load_a(&k, 0, top);
    }
    load_b(&k, 0, 0);
    load_b(&k, 0, 1);
    for (size_t strip = 0; strip < k.strips; strip++) {
        run_strip(&k, strip, streams);
    }
    for (size_t step = 0; step < job->steps; step++) {
        move_out(&k, k.strips - 1, step);
    }
    amx_dry_set_tall(0);
}

TILE_CODE(tile_roomy, multiply, 0);

#endif
