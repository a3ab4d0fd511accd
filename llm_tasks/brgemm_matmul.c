/* A whole matmul from a library's small ones, and the search for its best blocking. */
#include "llm_tasks/brgemm_case.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { WORD = 4, MOST_CANDIDATES = 6, REMEMBERED = 256 };

/* The first of each is the default. The columns are those that oneDNN's packed layouts have. */
static const size_t candidates[BRGEMM_SIZES][MOST_CANDIDATES] = {
    [BRGEMM_COLUMNS] = {64, 32, 48, 16}, [BRGEMM_ROWS] = {32, 48, 64, 96},
    [BRGEMM_DEPTH] = {64, 32, 128},      [BRGEMM_CHUNK] = {1024, 256, 512, 2048, 8192},
    [BRGEMM_PANEL] = {256, 128, 512},    [BRGEMM_ROW_GROUPS] = {1, 2, 3, 4, 8, 16},
};

/* Plain rows of k, in the compute type. */
typedef struct {
    const char *a, *b;
} operands;

static brgemm_blocking fitted(const brgemm_case *c, const brgemm_matmul *mm, brgemm_blocking by) {
    size_t *size = by.size;
    size[BRGEMM_COLUMNS] = brgemm_least(size[BRGEMM_COLUMNS], brgemm_blocks(mm->n, 16) * 16);
    size[BRGEMM_ROWS] = brgemm_least(size[BRGEMM_ROWS], mm->m);
    size[BRGEMM_DEPTH] = brgemm_least(size[BRGEMM_DEPTH], brgemm_blocks(mm->k, 64) * 64);
    size[BRGEMM_CHUNK] = brgemm_least(size[BRGEMM_CHUNK], brgemm_blocks(mm->k, 128) * 128);
    size[BRGEMM_PANEL] = brgemm_least(size[BRGEMM_PANEL], mm->m);
    const size_t groups = size[BRGEMM_ROW_GROUPS];
    size[BRGEMM_ROW_GROUPS] = (size_t)c->threads % groups == 0 && groups <= mm->m ? groups : 1;
    return by;
}

static size_t chunk_blocks(const brgemm_matmul *mm) {
    return brgemm_least(mm->by.size[BRGEMM_CHUNK] / mm->by.size[BRGEMM_DEPTH], mm->depth_blocks);
}

static bool make_kernels(brgemm_case *c, brgemm_matmul *mm) {
    const size_t *size = mm->by.size, chunk = chunk_blocks(mm);
    for (size_t last = 0; last < 2; last++) {
        for (size_t kind = 0; kind < 3; kind++) {
            mm->kernels[last][kind] = brgemm_kernel(
                c, (llm_brgemm_shape){
                       .in = mm->type,
                       .out = mm->type == AMX_U8 ? AMX_S32 : AMX_F32,
                       .m = last ? (mm->m - 1) % size[BRGEMM_ROWS] + 1 : size[BRGEMM_ROWS],
                       .n = size[BRGEMM_COLUMNS],
                       .k = size[BRGEMM_DEPTH],
                       .batch = kind == 2 ? (mm->depth_blocks - 1) % chunk + 1 : chunk,
                       .accumulates = kind > 0 && chunk < mm->depth_blocks});
            if (!mm->kernels[last][kind]) {
                return false;
            }
        }
    }
    return true;
}

static size_t rows_of_block(const brgemm_matmul *mm, size_t block) {
    return brgemm_least(mm->by.size[BRGEMM_ROWS], mm->m - block * mm->by.size[BRGEMM_ROWS]);
}

/* [row block][depth block][row][depth] */
static void pack_rows(const brgemm_matmul *mm, const char *plain) {
    const size_t rows = mm->by.size[BRGEMM_ROWS], line = mm->k * amx_type_size(mm->type);
    const size_t piece = mm->by.size[BRGEMM_DEPTH] * amx_type_size(mm->type);
#pragma omp parallel for
    for (size_t row = 0; row < mm->m; row++) {
        char *to = mm->a + (row / rows * rows * mm->depth_blocks + row % rows) * piece;
        for (size_t at = 0; at < line; at += piece, to += rows_of_block(mm, row / rows) * piece) {
            memset(to, 0, piece);
            memcpy(to, plain + row * line + at, brgemm_least(piece, line - at));
        }
    }
}

static size_t padded_line(const brgemm_matmul *mm) {
    return mm->depth_blocks * mm->by.size[BRGEMM_DEPTH] * amx_type_size(mm->type);
}

/* [column block][word of k][column] */
static void pack_columns(const brgemm_matmul *mm, const char *plain) {
    const size_t columns = mm->by.size[BRGEMM_COLUMNS], line = mm->k * amx_type_size(mm->type);
#pragma omp parallel for
    for (size_t block = 0; block < mm->column_blocks; block++) {
        char *to = memset(mm->b + block * columns * padded_line(mm), 0, columns * padded_line(mm));
        for (size_t i = 0; i < brgemm_least(columns, mm->n - block * columns); i++) {
            const char *from = plain + (block * columns + i) * line;
            size_t at = 0;
            for (; at + WORD <= line; at += WORD) {
                memcpy(to + at * columns + i * WORD, from + at, WORD);
            }
            if (at < line) {
                memcpy(to + at * columns + i * WORD, from + at, line - at);
            }
        }
    }
}

static llm_status use_blocking(brgemm_case *c, brgemm_matmul *mm, operands plain,
                               brgemm_blocking by) {
    const size_t rows = by.size[BRGEMM_ROWS], columns = by.size[BRGEMM_COLUMNS];
    brgemm_matmul next = *mm;
    next.by = by;
    next.row_blocks = brgemm_blocks(mm->m, rows);
    next.column_blocks = brgemm_blocks(mm->n, columns);
    next.depth_blocks = brgemm_blocks(mm->k, by.size[BRGEMM_DEPTH]);
    /* A tile's row holds 64 bytes. */
    if (by.size[BRGEMM_DEPTH] * amx_type_size(mm->type) < 64 || !make_kernels(c, &next)) {
        return LLM_UNSUPPORTED;
    }
    const size_t line = padded_line(&next);
    const bool packed = mm->b && columns == mm->by.size[BRGEMM_COLUMNS] && line == padded_line(mm);
    *mm = next;
    llm_arena_release(&mm->rows);
    mm->a = llm_arena_take(&mm->rows, mm->row_blocks * rows * line);
    mm->c = llm_arena_take(&mm->rows, mm->row_blocks * rows * mm->column_blocks * columns * WORD);
    if (!packed) {
        llm_arena_release(&mm->columns);
        mm->b = llm_arena_take(&mm->columns, mm->column_blocks * columns * line);
    }
    if (!mm->a || !mm->b || !mm->c) {
        return LLM_FAILED;
    }
    pack_rows(mm, plain.a);
    if (!packed) {
        pack_columns(mm, plain.b);
    }
    return LLM_OK;
}

/* [column block][row block][row][column] */
static char *sums_of(const brgemm_matmul *mm, size_t row_block, size_t column_block) {
    return mm->c + (column_block * mm->row_blocks + row_block) * mm->by.size[BRGEMM_ROWS] *
                       mm->by.size[BRGEMM_COLUMNS] * WORD;
}

typedef struct {
    size_t first, end;
} span;

static span share(size_t count, size_t part, size_t parts) {
    return (span){count * part / parts, count * (part + 1) / parts};
}

static void multiply_panel(brgemm_thread *thread, const brgemm_matmul *mm, span rows,
                           span columns) {
    const size_t *size = mm->by.size, chunk = chunk_blocks(mm), line = padded_line(mm);
    for (size_t block = 0; block < mm->depth_blocks; block += chunk) {
        const size_t kind = block == 0 ? 0 : block + chunk < mm->depth_blocks ? 1 : 2;
        const size_t done = block * size[BRGEMM_DEPTH] * amx_type_size(mm->type);
        for (size_t column = columns.first; column < columns.end; column++) {
            const char *b = mm->b + (column * line + done) * size[BRGEMM_COLUMNS];
            for (size_t row = rows.first; row < rows.end; row++) {
                const char *a =
                    mm->a + row * size[BRGEMM_ROWS] * line + done * rows_of_block(mm, row);
                brgemm_call(thread, mm->kernels[row + 1 == mm->row_blocks][kind], a, b,
                            sums_of(mm, row, column));
            }
        }
    }
}

bool brgemm_matmul_run(const brgemm_case *c, const brgemm_matmul *mm) {
    const size_t groups = mm->by.size[BRGEMM_ROW_GROUPS], parts = (size_t)c->threads;
    const size_t panel = brgemm_blocks(mm->by.size[BRGEMM_PANEL], mm->by.size[BRGEMM_ROWS]);
    bool ran = true;
#pragma omp parallel num_threads(c->threads) reduction(& : ran)
    {
        brgemm_thread thread = brgemm_begin(c);
#pragma omp for schedule(static) nowait
        for (size_t part = 0; part < parts; part++) {
            const span rows = share(mm->row_blocks, part % groups, groups);
            const span columns = share(mm->column_blocks, part / groups, parts / groups);
            for (size_t row = rows.first; row < rows.end; row += panel) {
                multiply_panel(&thread, mm, (span){row, brgemm_least(row + panel, rows.end)},
                               columns);
            }
        }
        ran &= brgemm_end(&thread);
    }
    return ran;
}

void brgemm_matmul_read(const brgemm_matmul *mm, const llm_output *output) {
    const size_t rows = mm->by.size[BRGEMM_ROWS], columns = mm->by.size[BRGEMM_COLUMNS];
    for (size_t row = 0; row < mm->m; row++) {
        for (size_t column = 0; column < mm->n; column += columns) {
            memcpy((char *)output->data + (row * mm->n + column) * WORD,
                   sums_of(mm, row / rows, column / columns) + row % rows * columns * WORD,
                   brgemm_least(columns, mm->n - column) * WORD);
        }
    }
}

/* The best of a few runs. The first touches new pages, so it is never the only one. */
static double trial_seconds(const brgemm_case *c, const brgemm_matmul *mm) {
    enum { FEWEST_RUNS = 2, MOST_RUNS = 20 };
    double best = INFINITY, spent = 0;
    for (int run = 0; run < FEWEST_RUNS || (run < MOST_RUNS && spent < 0.02); run++) {
        const double start = omp_get_wtime();
        if (!brgemm_matmul_run(c, mm)) {
            return INFINITY;
        }
        const double seconds = omp_get_wtime() - start;
        best = fmin(best, seconds);
        spent += seconds;
    }
    return best;
}

/* Tries each size's candidates in turn, keeping the best. */
static llm_status search(brgemm_case *c, brgemm_matmul *mm, operands plain) {
    brgemm_blocking best = mm->by;
    double least = trial_seconds(c, mm);
    for (brgemm_size which = 0; which < BRGEMM_SIZES; which++) {
        for (size_t i = 1; i < MOST_CANDIDATES && candidates[which][i]; i++) {
            brgemm_blocking by = best;
            by.size[which] = candidates[which][i];
            by = fitted(c, mm, by);
            if (by.size[which] == best.size[which] || by.size[which] == mm->by.size[which]) {
                continue;
            }
            const llm_status status = use_blocking(c, mm, plain, by);
            if (status == LLM_FAILED) {
                return status;
            }
            const double seconds = status == LLM_OK ? trial_seconds(c, mm) : INFINITY;
            best = seconds < least ? by : best;
            least = fmin(least, seconds);
        }
    }
    return use_blocking(c, mm, plain, best);
}

/* A shape is searched once for the process. */
static llm_status choose_blocking(brgemm_case *c, brgemm_matmul *mm, operands plain) {
    static struct answer {
        size_t key[6];
        brgemm_blocking by;
    } answers[REMEMBERED];
    static size_t answer_count;
    struct answer asked = {
        .key = {(uintptr_t)c->library, (size_t)c->threads, mm->type, mm->m, mm->n, mm->k}};
    for (size_t i = 0; i < brgemm_least(answer_count, REMEMBERED); i++) {
        if (memcmp(answers[i].key, asked.key, sizeof asked.key) == 0) {
            return use_blocking(c, mm, plain, answers[i].by);
        }
    }
    for (brgemm_size which = 0; which < BRGEMM_SIZES; which++) {
        asked.by.size[which] = candidates[which][0];
    }
    llm_status status = use_blocking(c, mm, plain, fitted(c, mm, asked.by));
    if (status == LLM_OK && !c->quick && (status = search(c, mm, plain)) == LLM_OK) {
        asked.by = mm->by;
        answers[answer_count++ % REMEMBERED] = asked;
    }
    return status;
}

llm_status brgemm_matmul_prepare(brgemm_case *c, const llm_gemm *gemm, brgemm_matmul *mm) {
    const amx_plain_weights *weights = &c->data->weights[gemm->weight];
    const llm_activations *given = &c->data->activations[gemm->weight];
    const size_t m = gemm->m, n = gemm->n, k = gemm->k;
    *mm = (brgemm_matmul){.m = m,
                          .n = n,
                          .k = k,
                          .type = given->type == AMX_BF16 ? c->floats : AMX_U8,
                          .rows.allocator = c->arena.allocator,
                          .columns.allocator = c->arena.allocator};
    if (mm->type == AMX_U8) {
        return choose_blocking(c, mm, (operands){given->data, weights->values});
    }
    llm_arena temporary = {0};
    const size_t line = k * amx_type_size(mm->type);
    const amx_matrix in = {AMX_BF16, given->data, m, k, k};
    const amx_matrix a = {mm->type, llm_arena_take(&temporary, m * line), m, k, k};
    const amx_matrix b = {mm->type, llm_arena_take(&temporary, n * line), n, k, k};
    llm_status status = temporary.failed ? LLM_FAILED : LLM_UNSUPPORTED;
    if (!temporary.failed && amx_rows_convert(c->engine, &in, NULL, &a, NULL, NULL) == AMX_OK &&
        amx_rows_dequantize(c->engine, weights, &b, NULL) == AMX_OK) {
        status = choose_blocking(c, mm, (operands){a.data, b.data});
    }
    llm_arena_release(&temporary);
    return status;
}
