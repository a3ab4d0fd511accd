/* The caller's allocator, and then the C library's, refuses each of its calls in turn. */
#include "support/guard.h"
#include "support/matrix.h"
#include "support/properties.h"
#include "support/weights.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TOKENS = 20, SIZE = 32, HEAD_DIM = 16 };

typedef struct {
    amx_engine *engine;
    amx_weights *plain, *gated, *qkv;
    amx_matmul *matmul;
    amx_mlp *mlp;
    amx_kv_cache *cache;
    amx_attention *attention;
    amx_scan *scan;
} objects;

/* Stops at the first failure. */
static amx_status create_all(const amx_engine_options *options, const amx_plain_weights *w,
                             const amx_matrix *queries, objects *o) {
    amx_status status;
    (void)((status = amx_engine_create(options, &o->engine)) ||
           (status = amx_weights_pack(o->engine, w, &o->plain)) ||
           (status = amx_weights_pack_gated(o->engine, w, w, &o->gated)) ||
           (status = amx_weights_pack_qkv(o->engine, w, w, w, HEAD_DIM, &o->qkv)) ||
           (status = amx_matmul_create(o->engine, o->qkv, TOKENS, AMX_BF16, &o->matmul)) ||
           (status = amx_mlp_create(o->engine, &(amx_mlp_weights){.up = o->gated, .down = o->plain},
                                    TOKENS, &o->mlp)) ||
           (status = amx_kv_cache_create(o->engine,
                                         &(amx_kv_shape){.batch = 1,
                                                         .kv_heads = SIZE / HEAD_DIM,
                                                         .head_dim = HEAD_DIM,
                                                         .capacity = TOKENS},
                                         &o->cache)) ||
           (status = amx_attention_create(
                o->engine, o->cache,
                &(amx_attention_desc){.heads = SIZE / HEAD_DIM, .tokens = TOKENS},
                &o->attention)) ||
           (status = amx_attention_load(o->attention, queries->data, queries->stride)) ||
           (status = amx_attention_load(o->attention, queries->data, queries->stride)) ||
           (status = amx_scan_create(
                o->engine, &(amx_scan_desc){.tokens = TOKENS, .channels = SIZE, .state = 4},
                &o->scan)));
    return status;
}

/* Each takes NULL, as free does. */
static void destroy_all(const objects *o) {
    amx_scan_destroy(o->scan);
    amx_attention_destroy(o->attention);
    amx_kv_cache_destroy(o->cache);
    amx_mlp_destroy(o->mlp);
    amx_matmul_destroy(o->matmul);
    amx_weights_destroy(o->qkv);
    amx_weights_destroy(o->gated);
    amx_weights_destroy(o->plain);
    amx_engine_destroy(o->engine);
}

static void survives_every_refusal(const test_case *test) {
    const amx_plain_weights plain = weights_random(random_format(test->engine), SIZE, SIZE);
    const amx_matrix queries = matrix_random(AMX_BF16, TOKENS, SIZE);
    const size_t held = guard_record.live_bytes;
    size_t refusals = 0;
    for (bool refused = true; refused; refusals += refused) {
        guard_record.calls = 0;
        guard_record.refuse_call = refusals + 1;
        objects created = {0};
        const amx_status status = create_all(&test->options, &plain, &queries, &created);
        refused = guard_record.calls >= guard_record.refuse_call;
        require_status(status, refused ? AMX_ERROR_MEMORY : AMX_OK);
        destroy_all(&created);
        require(guard_record.live_bytes == held);
    }
    require(refusals >= sizeof(objects) / sizeof(void *)); /* each object asked at least once */
}

PROPERTY(every_refusal_is_an_error_and_no_leak, survives_every_refusal, 6, 1, .defaults_only = true)

/* The linker sends the library's calls here. They are counted only while `refuse` is set. */
static struct { size_t refuse, calls, live; } heap;

#define WRAP(name, parameters, arguments, is_new)                                                  \
    void *real_##name parameters __asm__("__real_" #name);                                         \
    void *wrapped_##name parameters __asm__("__wrap_" #name);                                      \
    void *wrapped_##name parameters {                                                              \
        if (heap.refuse && ++heap.calls == heap.refuse) {                                          \
            return NULL;                                                                           \
        }                                                                                          \
        heap.live += heap.refuse && (is_new);                                                      \
        return real_##name arguments;                                                              \
    }
WRAP(malloc, (size_t bytes), (bytes), true)
WRAP(calloc, (size_t count, size_t bytes), (count, bytes), true)
WRAP(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), true)
WRAP(realloc, (void *old, size_t bytes), (old, bytes), old == NULL)

void real_free(void *memory) __asm__("__real_free");
void wrapped_free(void *memory) __asm__("__wrap_free");
void wrapped_free(void *memory) {
    heap.live -= heap.refuse && memory != NULL;
    real_free(memory);
}

/* Long enough that the list of entries has to grow. */
static void write_tuning(char *path) {
    FILE *file = fdopen(mkstemp(path), "w");
    require(file != NULL);
    fprintf(file, "amx-tuning %d\ncpu %s\n", AMX_TUNING_VERSION, amx_tuning_cpu());
    for (int m = 1; m < 200; m++) {
        fprintf(file, "matmul m=%d : mc=32\n", m);
    }
    require(fclose(file) == 0);
}

static void survives_a_full_heap(const test_case *test) {
    const amx_plain_weights plain = weights_random(random_format(test->engine), SIZE, SIZE);
    const amx_matrix queries = matrix_random(AMX_BF16, TOKENS, SIZE);
    char path[] = "/tmp/amx-tuning-XXXXXX";
    write_tuning(path);
    size_t refusals = 0;
    for (bool refused = true; refused; refusals += refused) {
        amx_engine_options options = test->options;
        amx_tuning *tuning = NULL;
        objects created = {0};
        heap.calls = 0;
        heap.refuse = refusals + 1;
        amx_status status = amx_tuning_read(path, &tuning);
        options.allocator = (amx_allocator){0};
        options.tuning = tuning;
        status = status ? status : create_all(&options, &plain, &queries, &created);
        const bool all_taken = tuning == NULL || amx_tuning_note(tuning) == NULL;
        destroy_all(&created);
        amx_tuning_destroy(tuning);
        refused = heap.calls >= heap.refuse;
        heap.refuse = 0;
        require_status(status, refused ? AMX_ERROR_MEMORY : AMX_OK);
        require(heap.live == 0 && all_taken);
    }
    unlink(path);
    require(refusals >= 2 * sizeof(objects) / sizeof(void *)); /* each object, and its buffer */
}

PROPERTY(a_full_heap_is_an_error_and_no_leak, survives_a_full_heap, 4, 1, .defaults_only = true)

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_refusal_is_an_error_and_no_leak),
                                       cmocka_unit_test(a_full_heap_is_an_error_and_no_leak)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
