/* What the files behind brgemm.h share. */
#pragma once

#include "llm_tasks/arena.h"
#include "llm_tasks/brgemm.h"

typedef enum {
    BRGEMM_COLUMNS, /* the sizes of a kernel's blocks */
    BRGEMM_ROWS,
    BRGEMM_DEPTH,
    BRGEMM_CHUNK,      /* of k, for one call */
    BRGEMM_PANEL,      /* the rows that meet one block of weights in turn */
    BRGEMM_ROW_GROUPS, /* the threads split the rows in so many parts, and then the columns */
    BRGEMM_SIZES,
} brgemm_size;

typedef struct {
    size_t size[BRGEMM_SIZES];
} brgemm_blocking;

typedef struct {
    size_t m, n, k;
    amx_type type;
    brgemm_blocking by;
    size_t row_blocks, column_blocks, depth_blocks;
    void *kernels[2][3]; /* for whole blocks of rows and the last; the first, a later, the last
                            chunk */
    char *a, *b, *c;
    llm_arena rows, columns; /* hold a and c; b */
} brgemm_matmul;

/* The queries of a KV head's group are the rows of one matrix, which is cut into pieces. */
typedef struct {
    void *scores, *values; /* kernels */
    size_t key_blocks;
} brgemm_piece;

typedef struct {
    size_t rows, width, slice; /* width: a head, padded; slice: the columns of one call */
    size_t key_block, key_blocks, piece_count;
    brgemm_piece *pieces;
    char *queries, *keys, *values, *scores;
    float *out;
} brgemm_attention;

typedef struct {
    const llm_brgemm_library *library;
    const llm_data *data;
    amx_engine *engine; /* converts the operands */
    amx_type floats;    /* what BF16 is computed in */
    int threads;
    bool quick;
    llm_arena arena;
    char *scratch;
    struct brgemm_made *made;
    brgemm_matmul matmuls[LLM_MAX_GEMMS];
    size_t matmul_count;
    brgemm_attention attention;
} brgemm_case;

/* Made once for the case. NULL if the library has none. */
void *brgemm_kernel(brgemm_case *c, llm_brgemm_shape shape);

/* One thread's calls, within a parallel region. */
typedef struct {
    const llm_brgemm_library *library;
    void *scratch, *entered;
    bool failed;
} brgemm_thread;

brgemm_thread brgemm_begin(const brgemm_case *c);
void brgemm_call(brgemm_thread *thread, void *kernel, const void *a, const void *b, void *c);
/* Whether all went well. */
bool brgemm_end(brgemm_thread *thread);

static inline size_t brgemm_blocks(size_t count, size_t block) {
    return (count + block - 1) / block;
}
static inline size_t brgemm_least(size_t a, size_t b) { return a < b ? a : b; }

/* LLM_UNSUPPORTED means that a kernel is lacking, and LLM_FAILED memory. */
llm_status brgemm_matmul_prepare(brgemm_case *c, const llm_gemm *gemm, brgemm_matmul *mm);
bool brgemm_matmul_run(const brgemm_case *c, const brgemm_matmul *mm);
void brgemm_matmul_read(const brgemm_matmul *mm, const llm_output *output);

llm_status brgemm_attention_prepare(brgemm_case *c);
bool brgemm_attention_run(const brgemm_case *c);
void brgemm_attention_read(const brgemm_case *c, const llm_output *output);
