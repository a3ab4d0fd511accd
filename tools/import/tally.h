/* What a log adds up to, in bounded memory. */
#pragma once

#include "tools/measure/stats.h"
#include "tools/report/text.h"

#include <stdint.h>

/* Whose peak a piece of work is measured against. */
typedef enum { COMPUTE_UNKNOWN, COMPUTE_F32, COMPUTE_BF16, COMPUTE_INT8, COMPUTES } compute_type;

typedef enum {
    WORK_OTHER,   /* counts in its op type's time alone */
    WORK_MATMUL,  /* in gemm_lines and gemm_flops too */
    WORK_PRODUCT, /* has a row of its own, but is no matmul: a convolution, say */
    WORK_MODEL,   /* passes through a whole model */
} work_kind;

typedef enum {
    RAN_UNTOLD, /* the name of the implementation does not tell */
    RAN_AMX,
    RAN_VECTORS,
    RAN_REFERENCE,
    RAN_OFF_CPU,
} work_unit;

/* One timed call. Equal bytes mean the same row, so it must start as all zeros. */
typedef struct {
    char op[40], impl[64], name[96];
    char format[16];         /* one of ours, or else the log's name for the type */
    uint64_t batch, m, n, k; /* all 0 where the log does not tell */
    uint64_t tokens, generated, context, parameters; /* of WORK_MODEL */
    work_kind kind;
    work_unit unit;
    compute_type compute;
    int threads;         /* 0 where the log does not tell */
    bool shared_weights; /* by the whole batch */
} log_work;

enum { KEPT_TIMES = 63, MOST_ROWS = 4096, MOST_OPS = 256 };

typedef struct {
    log_work work;
    uint64_t calls;
    double ms;
    double kept_ms[KEPT_TIMES]; /* an even random sample of the calls */
} log_row;

typedef struct {
    char op[40];
    uint64_t calls;
    double ms;
} log_op;

/* Starts as {0}. */
typedef struct {
    uint64_t calls, idle_rows; /* layers that are listed and did not run */
    uint64_t matmuls, unsized_matmuls, matmuls_on[RAN_OFF_CPU + 1];
    long double matmul_flops; /* exact below 2^64 */
    double ms;
    log_op *ops; /* past MOST_OPS, the last takes the rest */
    size_t op_count;
    log_row *rows;
    size_t row_count;
    uint64_t unlisted_calls; /* of the rows that had to make room for heavier ones */
    double unlisted_ms;

    /* What the log says of its run; zero where it does not. */
    char version[48], cpu[200];
    enum { LOG_UNIT_UNTOLD, LOG_AVX2, LOG_AVX512, LOG_AMX } best_unit;
    int threads;

    uint16_t *slots; /* a hash table of 1 + the index of a row */
    uint64_t random;
} tally;

void tally_add(tally *sum, const log_work *work, double ms);
/* Puts the rows and ops in order, the heaviest first. Nothing can be added afterwards. */
void tally_finish(tally *sum);
void tally_free(tally *sum);

/* Of one call: 0 if its sizes are unknown, or too large to count. */
uint64_t work_flops(const log_work *work);
/* The time of one call. */
summary row_seconds(const log_row *row);
