/* Flash attention over an appendable BF16 cache whose layout the kernels load directly. */
#pragma once

#include <amx/matmul.h>

AMX_BEGIN_DECLS

enum { AMX_MAX_HEAD_DIM = 512 };

typedef struct {
    size_t batch, kv_heads, head_dim;
    size_t capacity; /* tokens in each sequence */
    size_t reserved[4];
} amx_kv_shape;

typedef enum { AMX_KEYS, AMX_VALUES } amx_kv_side;

/* A new cache holds zeros. Blocks of 32 tokens are multiplied whole, so a value that is masked
 * must still be finite. */
amx_status amx_kv_cache_create(const amx_engine *engine, const amx_kv_shape *shape,
                               amx_kv_cache **cache);
void amx_kv_cache_destroy(amx_kv_cache *cache);
amx_region amx_kv_cache_region(const amx_kv_cache *cache);

/* Copy tokens in or out, from `position` on in each sequence. `rows` is BF16, with batch * tokens
 * rows of kv_heads * head_dim. A matmul on qkv weights writes the cache with no such copy. */
amx_status amx_kv_cache_write(amx_kv_cache *cache, amx_kv_side side, size_t position,
                              const amx_matrix *rows, const amx_team *team);
amx_status amx_kv_cache_read(const amx_kv_cache *cache, amx_kv_side side, size_t position,
                             const amx_matrix *rows);

typedef struct amx_attention amx_attention;

typedef struct {
    size_t heads;  /* query heads: a multiple of the cache's */
    size_t tokens; /* queries in each sequence */
    float scale;   /* default: 1 / sqrt(head_dim) */
    bool causal;   /* a query sees no key after its own position */
    size_t window; /* if not 0, nor any that is this many positions or more before it */

    /* For measuring. If not 0, the scores go into the second product as they are: no scale and no
     * softmax. The causal mask then only skips whole blocks of this many queries and their keys. */
    size_t products_only_block;
    size_t reserved[4];
} amx_attention_desc;

typedef struct {
    /* batch * tokens rows of heads * head_dim. NULL takes those of amx_attention_load. */
    const amx_bf16 *queries;
    size_t stride;
    size_t position; /* of each sequence's first query */
    size_t keys;     /* tokens in the cache; default: position + tokens */
    const amx_kv_cache *cache;
    size_t reserved[4];
} amx_attention_input;

/* The plan takes any cache of the same shape. Its scratch does not grow with the keys. */
amx_status amx_attention_create(const amx_engine *engine, const amx_kv_cache *like,
                                const amx_attention_desc *desc, amx_attention **plan);
void amx_attention_destroy(amx_attention *plan);

/* Writes rows shaped like the queries; a query that sees no key gives zeros. Of `output`, only
 * type, data, stride, into and next are used. */
amx_status amx_attention_run(amx_attention *plan, const amx_attention_input *input,
                             const amx_output *output, const amx_team *team);

/* For measuring: packs all the queries ahead of the run, into memory that this call allocates. */
amx_status amx_attention_load(amx_attention *plan, const amx_bf16 *queries, size_t stride);

const char *amx_attention_kernel(const amx_attention *plan);
const char *amx_attention_describe(const amx_attention *plan);

AMX_END_DECLS
