/* Attention's two products from a library's small ones. */
#include "llm_tasks/brgemm_case.h"

#include <omp.h>
#include <string.h>

/* So a piece's queries all see the same keys. */
enum { PIECE_ROWS = LLM_SDPA_BLOCK };

static void put(amx_type type, void *to, size_t at, amx_bf16 value) {
    if (type == AMX_F32) {
        ((float *)to)[at] = amx_bf16_to_float(value);
    } else {
        ((amx_bf16 *)to)[at] = value;
    }
}

/* Where value (k, column) is in a right-hand block of so many columns. */
static size_t packed_at(amx_type type, size_t k, size_t column, size_t columns) {
    return type == AMX_F32 ? k * columns + column : (k / 2 * columns + column) * 2 + k % 2;
}

/* Where a row of one sequence's KV head starts in the plain queries, and in the plain output. */
static size_t plain_row(const llm_problem *p, size_t head, size_t row) {
    const size_t heads = p->model->kv_heads, group = p->model->heads / heads;
    const size_t token = head / heads * p->tokens + row / group;
    return ((token * heads + head % heads) * group + row % group) * p->model->head_dim;
}

/* Keys are [key block][width by key], and values [slice][key by column]. */
static void pack_head(const brgemm_case *c, size_t head, size_t first_key) {
    const llm_problem *p = &c->data->problem;
    const brgemm_attention *at = &c->attention;
    const size_t size = p->model->head_dim, heads = p->model->kv_heads;
    const size_t length = p->context + p->tokens, keys = at->key_blocks * at->key_block;
    for (size_t row = 0; row < at->rows; row++) {
        const amx_bf16 *query = c->data->input + plain_row(p, head, row);
        for (size_t i = 0; i < size; i++) {
            put(c->floats, at->queries, (head * at->rows + row) * at->width + i, query[i]);
        }
    }
    for (size_t token = 0; token < length; token++) {
        const size_t from = ((head / heads * length + token) * heads + head % heads) * size;
        const size_t key = first_key + token, within = key % at->key_block;
        for (size_t i = 0; i < size; i++) {
            put(c->floats, at->keys,
                (head * keys + key - within) * at->width +
                    packed_at(c->floats, i, within, at->key_block),
                c->data->keys[from + i]);
            put(c->floats, at->values,
                (head * at->width + i - i % at->slice) * keys +
                    packed_at(c->floats, key, i % at->slice, at->slice),
                c->data->values[from + i]);
        }
    }
}

static size_t piece_rows(const brgemm_attention *at, size_t piece) {
    return brgemm_least(PIECE_ROWS, at->rows - piece * PIECE_ROWS);
}

static size_t head_count(const brgemm_case *c) {
    return c->data->problem.batch * c->data->problem.model->kv_heads;
}

static bool make_kernels(brgemm_case *c, size_t first_key) {
    const llm_problem *p = &c->data->problem;
    brgemm_attention *at = &c->attention;
    for (size_t i = 0; i < at->piece_count; i++) {
        const size_t query = i * PIECE_ROWS / (p->model->heads / p->model->kv_heads);
        const size_t blocks =
            brgemm_blocks(first_key + llm_sdpa_block_keys(p, query), at->key_block);
        const size_t rows = piece_rows(at, i);
        at->pieces[i] =
            (brgemm_piece){brgemm_kernel(c, (llm_brgemm_shape){c->floats, c->floats, rows,
                                                               at->key_block, at->width, 1, false}),
                           brgemm_kernel(c, (llm_brgemm_shape){c->floats, AMX_F32, rows, at->slice,
                                                               at->key_block, blocks, false}),
                           blocks};
        if (!at->pieces[i].scores || !at->pieces[i].values) {
            return false;
        }
    }
    return true;
}

llm_status brgemm_attention_prepare(brgemm_case *c) {
    const llm_problem *p = &c->data->problem;
    brgemm_attention *at = &c->attention;
    const size_t length = p->context + p->tokens, heads = head_count(c),
                 size = amx_type_size(c->floats);
    /* Zero keys come first, so that the mask falls between blocks. */
    const bool masked = llm_sdpa_block_keys(p, 0) < length;
    const size_t first_key = masked ? -p->context % LLM_SDPA_BLOCK : 0;
    at->key_block = brgemm_blocks(first_key + length, 32) % 2 && !masked ? 32 : LLM_SDPA_BLOCK;
    at->key_blocks = brgemm_blocks(first_key + length, at->key_block);
    at->rows = p->tokens * p->model->heads / p->model->kv_heads;
    at->width = brgemm_blocks(p->model->head_dim, 32) * 32;
    at->slice = at->width % 64 ? 32 : 64;
    at->piece_count = brgemm_blocks(at->rows, PIECE_ROWS);

    const size_t keys = at->key_blocks * at->key_block, queries = heads * at->rows * at->width;
    const size_t key_bytes = heads * keys * at->width * size;
    at->pieces = llm_arena_take(&c->arena, at->piece_count * sizeof *at->pieces);
    at->queries = llm_arena_take(&c->arena, queries * size);
    at->out = llm_arena_take(&c->arena, queries * sizeof *at->out);
    at->keys = llm_arena_take(&c->arena, 2 * key_bytes);
    at->scores = llm_arena_take(&c->arena, (size_t)c->threads * PIECE_ROWS * keys * size);
    if (c->arena.failed) {
        return LLM_FAILED;
    }
    at->values = at->keys + key_bytes;
    memset(at->queries, 0, queries * size);
    memset(at->keys, 0, 2 * key_bytes);
#pragma omp parallel for
    for (size_t head = 0; head < heads; head++) {
        pack_head(c, head, first_key);
    }
    return make_kernels(c, first_key) ? LLM_OK : LLM_UNSUPPORTED;
}

/* A piece's sums are [slice][row][column]. */
static void run_piece(const brgemm_case *c, brgemm_thread *thread, size_t head, size_t index) {
    const brgemm_attention *at = &c->attention;
    const brgemm_piece *piece = &at->pieces[index];
    const size_t size = amx_type_size(c->floats), keys = at->key_blocks * at->key_block;
    const size_t rows = piece_rows(at, index),
                 first = (head * at->rows + index * PIECE_ROWS) * at->width;
    char *scores = at->scores + (size_t)omp_get_thread_num() * PIECE_ROWS * keys * size;
    for (size_t key = 0; key < piece->key_blocks * at->key_block; key += at->key_block) {
        brgemm_call(thread, piece->scores, at->queries + first * size,
                    at->keys + (head * keys + key) * at->width * size, scores + key * rows * size);
    }
    for (size_t column = 0; column < at->width; column += at->slice) {
        brgemm_call(thread, piece->values, scores,
                    at->values + (head * at->width + column) * keys * size,
                    at->out + first + column * rows);
    }
}

bool brgemm_attention_run(const brgemm_case *c) {
    const size_t pieces = c->attention.piece_count, count = head_count(c) * pieces;
    bool ran = true;
#pragma omp parallel num_threads(c->threads) reduction(& : ran)
    {
        brgemm_thread thread = brgemm_begin(c);
#pragma omp for schedule(dynamic) nowait
        for (size_t i = 0; i < count; i++) {
            run_piece(c, &thread, i / pieces, pieces - 1 - i % pieces);
        }
        ran &= brgemm_end(&thread);
    }
    return ran;
}

void brgemm_attention_read(const brgemm_case *c, const llm_output *output) {
    const llm_problem *p = &c->data->problem;
    const brgemm_attention *at = &c->attention;
    for (size_t line = 0; line < head_count(c) * at->rows; line++) {
        const size_t row = line % at->rows, within = row % PIECE_ROWS;
        const size_t rows = piece_rows(at, row / PIECE_ROWS);
        const float *piece = at->out + (line - within) * at->width;
        float *to = (float *)output->data + plain_row(p, line / at->rows, row);
        for (size_t i = 0; i < p->model->head_dim; i++) {
            to[i] = piece[(i / at->slice * rows + within) * at->slice + i % at->slice];
        }
    }
}
