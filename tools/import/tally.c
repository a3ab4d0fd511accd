#include "tools/import/tally.h"

#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 2 * MOST_ROWS, SLOTS = 4 * CAPACITY };

uint64_t work_flops(const log_work *work) {
    const uint64_t factors[] = {work->batch, work->m, work->n, work->k};
    uint64_t flops = 2;
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        if (__builtin_mul_overflow(flops, factors[i], &flops)) {
            return 0;
        }
    }
    return flops;
}

static int descending(double a, double b) { return (a < b) - (a > b); }

static int by_row_time(const void *a, const void *b) {
    return descending(((const log_row *)a)->ms, ((const log_row *)b)->ms);
}

static int by_op_time(const void *a, const void *b) {
    return descending(((const log_op *)a)->ms, ((const log_op *)b)->ms);
}

summary row_seconds(const log_row *row) {
    const size_t count = row->calls < KEPT_TIMES ? row->calls : KEPT_TIMES;
    double seconds[KEPT_TIMES];
    for (size_t i = 0; i < count; i++) {
        seconds[i] = row->kept_ms[i] / 1e3;
    }
    return stats_summarize(seconds, count);
}

/* The slot of this work's row, or the empty one where it belongs. */
static uint16_t *slot_of(const tally *sum, const log_work *work) {
    const char *bytes = (const char *)work;
    uint64_t hash = 0;
    for (size_t at = 0; at < sizeof *work; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    }
    for (hash >>= 40;; hash++) {
        uint16_t *slot = &sum->slots[hash % SLOTS];
        if (!*slot || memcmp((const char *)&sum->rows[*slot - 1].work, bytes, sizeof *work) == 0) {
            return slot;
        }
    }
}

static void keep_heaviest(tally *sum) {
    qsort(sum->rows, sum->row_count, sizeof *sum->rows, by_row_time);
    for (; sum->row_count > MOST_ROWS; sum->row_count--) {
        sum->unlisted_calls += sum->rows[sum->row_count - 1].calls;
        sum->unlisted_ms += sum->rows[sum->row_count - 1].ms;
    }
}

static log_row *row_of(tally *sum, const log_work *work) {
    if (!sum->slots) {
        sum->slots = must_allocate(SLOTS, sizeof *sum->slots);
        sum->rows = must(malloc(CAPACITY * sizeof *sum->rows));
    }
    if (sum->row_count == CAPACITY) {
        keep_heaviest(sum);
        memset(sum->slots, 0, SLOTS * sizeof *sum->slots);
        for (size_t i = 0; i < sum->row_count; i++) {
            *slot_of(sum, &sum->rows[i].work) = (uint16_t)(i + 1);
        }
    }
    uint16_t *slot = slot_of(sum, work);
    if (!*slot) {
        log_row *fresh = &sum->rows[sum->row_count++];
        *fresh = (log_row){0};
        memcpy(&fresh->work, work, sizeof *work);
        *slot = (uint16_t)sum->row_count;
    }
    return &sum->rows[*slot - 1];
}

static log_op *op_of(tally *sum, const log_work *work) {
    for (size_t i = 0; i < sum->op_count; i++) {
        if (strcmp(sum->ops[i].op, work->op) == 0) {
            return &sum->ops[i];
        }
    }
    if (sum->op_count < MOST_OPS) {
        sum->ops = must_grow(sum->ops, sum->op_count, sizeof *sum->ops);
        sum->ops[sum->op_count++] = (log_op){.op = "(others)"};
        if (sum->op_count < MOST_OPS) {
            memcpy(sum->ops[sum->op_count - 1].op, work->op, sizeof work->op);
        }
    }
    return &sum->ops[sum->op_count - 1];
}

void tally_add(tally *sum, const log_work *work, double ms) {
    sum->calls++;
    sum->ms += ms;
    log_op *op = op_of(sum, work);
    op->calls++;
    op->ms += ms;
    if (work->unit == RAN_AMX) {
        sum->best_unit = LOG_AMX;
    }
    if (work->kind == WORK_MATMUL) {
        const uint64_t flops = work_flops(work);
        sum->matmuls++;
        sum->matmuls_on[work->unit]++;
        sum->unsized_matmuls += flops == 0;
        sum->matmul_flops += flops;
    }
    if (work->kind == WORK_OTHER) {
        return;
    }
    log_row *row = row_of(sum, work);
    sum->random = sum->random * 6364136223846793005U + 1442695040888963407U;
    const uint64_t place =
        row->calls < KEPT_TIMES ? row->calls : (sum->random >> 24) % (row->calls + 1);
    if (place < KEPT_TIMES) {
        row->kept_ms[place] = ms;
    }
    row->calls++;
    row->ms += ms;
}

void tally_finish(tally *sum) {
    if (sum->row_count) {
        keep_heaviest(sum);
        sum->rows = must(reallocarray(sum->rows, sum->row_count, sizeof *sum->rows));
    }
    if (sum->op_count) {
        qsort(sum->ops, sum->op_count, sizeof *sum->ops, by_op_time);
    }
    free(sum->slots);
    sum->slots = NULL;
}

void tally_free(tally *sum) {
    free(sum->ops);
    free(sum->rows);
    free(sum->slots);
    *sum = (tally){0};
}
